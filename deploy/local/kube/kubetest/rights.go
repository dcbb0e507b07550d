package kubetest

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/deploy/local/kube"
)

// Rights are rules on resources, by the namespace that they hold in. Those
// under the empty name hold across the cluster.
type Rights map[string][]rbacv1.PolicyRule

// Limited returns access as a new ServiceAccount that has only these rights,
// once they are in force.
func (l *Loan) Limited(t testing.TB, rights Rights) kube.Access {
	t.Helper()
	account := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: l.Namespace, Name: uniqueName()}
	access, err := l.ServiceAccount(t.Context(), account.Namespace, account.Name)
	require.NoError(t, err)
	for namespace, rules := range rights {
		if len(rules) > 0 {
			l.grant(t, account, namespace, rules)
			l.awaitRule(t, account, namespace, rules[0])
		}
	}
	return access
}

func (l *Loan) grant(t testing.TB, account rbacv1.Subject, namespace string, rules []rbacv1.PolicyRule) {
	rbac, options := l.Client.RbacV1(), metav1.CreateOptions{}
	meta := metav1.ObjectMeta{Name: uniqueName()}
	_, err := rbac.ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, options)
	require.NoError(t, err)
	role, subjects := rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name}, []rbacv1.Subject{account}
	if namespace == metav1.NamespaceAll {
		_, err = rbac.ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}, options)
	} else {
		_, err = rbac.RoleBindings(namespace).Create(t.Context(), &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}, options)
	}
	require.NoError(t, err)
}

// awaitRule waits for the authorizer's caches to catch up.
func (l *Loan) awaitRule(t testing.TB, account rbacv1.Subject, namespace string, rule rbacv1.PolicyRule) {
	action := authorizationv1.ResourceAttributes{Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0]}
	action.Resource, action.Subresource, _ = strings.Cut(rule.Resources[0], "/")
	if len(rule.ResourceNames) > 0 {
		action.Name = rule.ResourceNames[0]
	}
	question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + account.Namespace + ":" + account.Name,
		ResourceAttributes: &action,
	}}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		answer, err := l.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), question, metav1.CreateOptions{})
		require.NoError(c, err)
		require.True(c, answer.Status.Allowed)
	}, time.Minute, 10*time.Millisecond)
}
