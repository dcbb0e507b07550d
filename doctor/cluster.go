package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Cluster holds the agent's flags that bear on Kubernetes.
type Cluster struct {
	Kubeconfig     string `placeholder:"FILE" predictor:"file" help:"The cluster to check. Default: with --namespace, the one that this pod is in."`
	ServiceAccount string `placeholder:"NS/NAME" help:"The agent's account, to act as. Default: the kubeconfig's own."`

	Namespace                string `placeholder:"NS" help:"The workloads' namespace. Default: towline-workloads."`
	ShareLogs                bool   `help:"The agent runs with --share-logs."`
	PlaceholderNamespace     string `placeholder:"NS" help:"The placeholders' namespace."`
	PlaceholderPriorityClass string `default:"towline-placeholder" help:"Their PriorityClass."`
	PlaceholderImage         string `default:"registry.k8s.io/pause:3.10" help:"Their image, which the dry runs name too."`
}

const accountPrefix = "system:serviceaccount:"

func (c Cluster) named() bool {
	return cmp.Or(c.Kubeconfig, c.ServiceAccount, c.Namespace, c.PlaceholderNamespace) != ""
}

func (c Cluster) inAgentsPod() bool { return c.named() && c.Kubeconfig == "" }

func (c Cluster) namespace() string { return cmp.Or(c.Namespace, "towline-workloads") }

// cluster calls Kubernetes as the agent.
type cluster struct {
	Cluster
	client kubernetes.Interface
}

func (c Cluster) connect() (*cluster, error) {
	config, err := rest.InClusterConfig()
	if c.Kubeconfig != "" {
		config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	}
	if err != nil {
		return nil, err
	}
	if c.ServiceAccount != "" {
		namespace, name, _ := strings.Cut(c.ServiceAccount, "/")
		if namespace == "" || name == "" {
			return nil, fmt.Errorf("--service-account %q is not NAMESPACE/NAME", c.ServiceAccount)
		}
		config.Impersonate.UserName = accountPrefix + namespace + ":" + name
	}
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	return &cluster{c, client}, err
}

func (c Cluster) check(ctx context.Context, s *Section) {
	k, err := c.connect()
	if err != nil {
		s.fail("Give a working --kubeconfig, or run this in the agent's pod.", "Cannot call it: %v", err)
		return
	}
	if err := k.examine(ctx, s); err != nil {
		s.fail("Check that kubectl works with the same kubeconfig, or that network policies let the pod reach the API server.", "The API server did not answer: %v", err)
	}
}

func (k *cluster) examine(ctx context.Context, s *Section) error {
	review, err := k.client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	user, home := review.Status.UserInfo.Username, ""
	s.ok("Reached the API server as %s.", user)
	if account, ok := strings.CutPrefix(user, accountPrefix); ok {
		home, _, _ = strings.Cut(account, ":")
	}
	if home != "" && (home == k.namespace() || home == k.PlaceholderNamespace) {
		s.fail("Give workloads and placeholders a namespace each, apart from the agent's.",
			"The agent creates pods in its own namespace, %s, where they can read its token.", home)
	}
	if enough, err := k.checkRights(ctx, s, home); !enough {
		return err
	}
	if err := k.checkPodSecurity(ctx, s); err != nil || k.PlaceholderNamespace == "" {
		return err
	}
	return k.checkPlaceholders(ctx, s)
}

// dryRun asks admission about a modest pod, after change. That takes no further rights, and covers
// policy engines and cluster defaults as well as a namespace's labels.
func (k *cluster) dryRun(ctx context.Context, namespace string, change func(*corev1.PodSpec)) (admitted *corev1.Pod, refusal string, err error) {
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi")}
	pod := &corev1.Pod{Name: "towline-doctor", Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{{
			Name: "main", Image: k.PlaceholderImage, Resources: corev1.ResourceRequirements{Requests: size, Limits: size},
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
				Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}},
	}}
	change(&pod.Spec)
	admitted, err = k.client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsInternalError(err) {
		return nil, err.Error(), nil
	}
	return admitted, "", err
}

func (k *cluster) checkPodSecurity(ctx context.Context, s *Section) error {
	namespace := k.namespace()
	_, modest, err := k.dryRun(ctx, namespace, func(*corev1.PodSpec) {})
	if err != nil {
		return err
	}
	if modest == fmt.Sprintf("namespaces %q not found", namespace) {
		s.fail("kubectl create namespace "+namespace, "The namespace %s does not exist.", namespace)
		return nil
	}
	if modest != "" {
		s.warn("If workloads would meet the same, change the quota or policy that it names.", "A small, unprivileged pod is refused in %s: %s", namespace, modest)
	}
	_, prying, err := k.dryRun(ctx, namespace, func(spec *corev1.PodSpec) { spec.HostPID = true })
	if err != nil {
		return err
	}
	if prying != "" && prying != modest {
		s.ok("A pod that reaches into its node is refused in %s.", namespace)
	} else {
		s.warn("kubectl label namespace "+namespace+" pod-security.kubernetes.io/enforce=baseline --overwrite",
			"No policy was seen to keep pods in %s out of their nodes, so whoever may submit may control those.", namespace)
	}
	return nil
}

func (k *cluster) checkPlaceholders(ctx context.Context, s *Section) error {
	class := k.PlaceholderPriorityClass
	create := "kubectl create priorityclass " + class + " --value=-10 --preemption-policy=Never"
	replace := "kubectl delete priorityclass " + class + " && " + create
	pod, refusal, err := k.dryRun(ctx, k.PlaceholderNamespace, func(spec *corev1.PodSpec) { spec.PriorityClassName = class })
	if err != nil {
		return err
	}
	switch {
	case strings.Contains(refusal, "no PriorityClass"):
		s.warn(create, "There is no PriorityClass %s, so no room is kept warm.", class)
	case refusal != "":
		s.warn("Create the namespace, or change the quota or policy that it names.", "A placeholder is refused, so no room is kept warm: %s", refusal)
	case pod.Spec.Priority == nil || *pod.Spec.Priority >= 0:
		s.fail(replace, "The PriorityClass %s is not below zero, so placeholders would not yield to other pods.", class)
	case *pod.Spec.Priority < -10:
		s.warn(replace, "The PriorityClass %s is below -10, where Cluster Autoscaler by default adds no nodes.", class)
	case pod.Spec.PreemptionPolicy == nil || *pod.Spec.PreemptionPolicy != corev1.PreemptNever:
		s.warn(replace, "The PriorityClass %s lets placeholders preempt other pods.", class)
	default:
		s.ok("Placeholders can keep room warm in %s.", k.PlaceholderNamespace)
	}
	return nil
}
