package doctor

import (
	"context"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/dataplane/kube"
)

// A Right is some verbs on a resource, as RBAC names them. With no Namespace, it holds across the cluster.
type Right struct {
	Namespace, Resource, Name string
	Verbs                     []string
	// Without says what the agent does without it, and is empty if the agent cannot work at all.
	Without string
}

// Rights returns all that the agent uses. The chart grants exactly these.
func (c Cluster) Rights() []Right {
	ns, read, renew := c.namespace(), []string{"list", "watch"}, []string{"get", "update"}
	const blind = "it takes work by its pending pods alone, as is meant with namespaceOnly"
	rights := []Right{
		{ns, "pods", "", []string{"create", "delete", "patch", "list", "watch"}, ""},
		{ns, "configmaps", "", []string{"create", "delete", "list", "watch"}, ""},
		{ns, "leases", "", []string{"create"}, ""},
		{ns, "leases", kube.LeaderLease, renew, ""},
		{ns, "leases", kube.ContactLease, renew, ""},
		{ns, "events", "", read, "it misses volume errors and some evictions"},
		{ns, "resourcequotas", "", read, "it learns of a quota only when refused"},
		{ns, "limitranges", "", read, "it learns of default requests late"},
		{"", "nodes", "", read, blind},
		{"", "pods", "", read, blind},
	}
	if c.ShareLogs {
		rights = append(rights, Right{ns, "pods/log", "", []string{"get"}, "it shares no logs"})
	}
	if c.PlaceholderNamespace != "" {
		rights = append(rights, Right{c.PlaceholderNamespace, "pods", "", []string{"create", "delete", "list", "watch"}, "no room is kept warm"})
	}
	return rights
}

func (r Right) describe(verbs []string) string {
	where := "across the cluster"
	if r.Namespace != "" {
		where = "in " + r.Namespace
	}
	return strings.Join(verbs, ", ") + " " + strings.TrimSpace(r.Resource+" "+r.Name) + " " + where
}

// lacks returns the verbs of r that are not allowed.
func (k *cluster) lacks(ctx context.Context, r Right) (verbs []string, err error) {
	for _, verb := range r.Verbs {
		action := &authorizationv1.ResourceAttributes{Namespace: r.Namespace, Verb: verb, Name: r.Name}
		if action.Resource, action.Subresource, _ = strings.Cut(r.Resource, "/"); r.Resource == "leases" {
			action.Group = coordinationv1.GroupName
		}
		question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: action}}
		answer, err := k.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		if !answer.Status.Allowed {
			verbs = append(verbs, verb)
		}
	}
	return verbs, nil
}

// checkRights reports whether the agent can work.
func (k *cluster) checkRights(ctx context.Context, s *Section, home string) (bool, error) {
	const grant = "Check that the namespace is the one that the chart was given, or add that to the account's role."
	enough := true
	for _, right := range k.Rights() {
		switch missing, err := k.lacks(ctx, right); {
		case err != nil:
			return false, err
		case missing == nil:
		case right.Without == "":
			s.fail(grant, "The agent may not %s.", right.describe(missing))
			enough = false
		default:
			s.warn(grant, "The agent may not %s, so %s.", right.describe(missing), right.Without)
		}
	}
	if enough {
		s.ok("The agent has the rights to run workloads in %s.", k.namespace())
	}
	for _, namespace := range []string{k.namespace(), home} {
		secrets := Right{Namespace: namespace, Resource: "secrets", Verbs: []string{"get", "list", "watch"}}
		missing, err := k.lacks(ctx, secrets)
		if err != nil {
			return false, err
		}
		if len(missing) < len(secrets.Verbs) {
			s.warn("Take that right away. If this is your own account, give --service-account to check the agent's.",
				"The account may read Secrets, which the agent never does.")
			break
		}
	}
	return enough, nil
}
