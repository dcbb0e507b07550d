package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	policy "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type kind string

const (
	killServer     kind = "kill a server"
	pauseServer    kind = "pause a server"
	killPostgres   kind = "kill Postgres"
	dropToClient   kind = "drop replies to clients"
	killAgent      kind = "kill the leading agent"
	killAgents     kind = "kill every agent"
	pauseAgent     kind = "pause the leading agent"
	partition      kind = "cut agent-server past the cluster timeout"
	cutServer      kind = "cut agent-server"
	delayServer    kind = "delay agent-server"
	dropFromServer kind = "drop agent-server replies"
	cutKube        kind = "cut agent-Kubernetes"
	delayKube      kind = "delay agent-Kubernetes"
	dropFromKube   kind = "drop agent-Kubernetes replies"
	removeNode     kind = "remove a node"
	freezeNode     kind = "silence a node"
	drainNode      kind = "evict a node's pods"
)

// A recipe says how often a kind of fault comes, and between what bounds it lasts.
type recipe struct {
	kind              kind
	weight            int
	shortest, longest time.Duration
}

// The longest come first, so that a short run has time for them.
var recipes = []recipe{
	{partition, 2, clusterTimeout + time.Second, clusterTimeout + 4*time.Second},
	{pauseAgent, 3, 11 * time.Second, 15 * time.Second},
	{killAgent, 4, 0, 3 * time.Second},
	{freezeNode, 4, 2 * time.Second, nodeLostTimeout + 12*time.Second},
	{pauseServer, 3, lease, lease + 3*time.Second},
	{killServer, 6, 0, 3 * time.Second},
	{dropToClient, 3, 2 * time.Second, 6 * time.Second},
	{killPostgres, 3, 0, 2 * time.Second},
	{delayServer, 4, 2 * time.Second, 8 * time.Second},
	{dropFromServer, 4, 2 * time.Second, 8 * time.Second},
	{removeNode, 5, 0, 3 * time.Second},
	{cutKube, 3, time.Second, 12 * time.Second},
	{cutServer, 3, time.Second, lease + 3*time.Second},
	{delayKube, 3, 2 * time.Second, 6 * time.Second},
	{dropFromKube, 4, 2 * time.Second, 8 * time.Second},
	{drainNode, 4, 0, 0},
	{killAgents, 1, clusterTimeout, clusterTimeout + 4*time.Second},
}

// A plan is a fault that is yet to come.
type plan struct {
	kind  kind
	lasts time.Duration
	// cluster and pick choose its target, modulo the number of candidates.
	cluster, pick int
}

// planFaults uses each kind once, and then draws by weight.
func planFaults(random *rand.Rand, n int) []plan {
	var urn []recipe
	for _, r := range recipes {
		urn = append(urn, slices.Repeat([]recipe{r}, r.weight)...)
	}
	plans := make([]plan, n)
	for i := range plans {
		r := oneOf(random, urn...)
		if i < len(recipes) {
			r = recipes[i]
		}
		lasts := r.shortest + time.Duration(random.Float64()*float64(r.longest-r.shortest))
		plans[i] = plan{r.kind, lasts, random.Int(), random.Int()}
	}
	return plans
}

// A fault is what was really done, where and when. Faults of the control plane name no cluster.
type fault struct {
	kind          kind
	cluster, node string
	from, until   time.Time
}

func (f fault) String() string {
	return fmt.Sprintf("%s to %s: %s %s %s", clock(f.from), clock(f.until), f.kind, f.cluster, f.node)
}

func clock(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.Format("15:04:05.000")
}

// inject carries out a plan, and returns once the fault is over. It waits for a target that another fault has.
func (w *world) inject(p plan) {
	c := w.clusters[p.cluster%len(w.clusters)]
	server := w.servers[p.pick%len(w.servers)]
	f := &fault{kind: p.kind}
	suffer := func(begin func() (undo func())) {
		f.from = time.Now()
		undo := begin()
		time.Sleep(p.lasts)
		undo()
		f.until = time.Now()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.faults = append(w.faults, f)
	}
	inCluster := func(begin func() (undo func())) {
		f.cluster = c.Name
		suffer(begin)
	}
	onNode := func(begin func(*node) (undo func())) {
		n := c.nodes[p.pick%len(c.nodes)]
		n.Lock()
		defer n.Unlock()
		f.node = n.name
		inCluster(func() func() { return begin(n) })
	}

	switch p.kind {
	case killServer:
		seize(suffer, kill, server)
	case pauseServer:
		seize(suffer, pause, server)
	case killPostgres:
		w.databaseUp.Lock()
		defer w.databaseUp.Unlock()
		suffer(w.killDatabase)
	case dropToClient:
		suffer(w.front.drop)
	case killAgent:
		seize(inCluster, kill, c.leader(p.pick))
	case killAgents:
		seize(inCluster, kill, c.agents...)
	case pauseAgent:
		seize(inCluster, pause, c.leader(p.pick))
	case partition, cutServer:
		inCluster(c.toServer.cut)
	case delayServer:
		inCluster(c.toServer.delay)
	case dropFromServer:
		inCluster(c.toServer.drop)
	case cutKube:
		inCluster(c.toKubernetes.cut)
	case delayKube:
		inCluster(c.toKubernetes.delay)
	case dropFromKube:
		inCluster(c.toKubernetes.drop)
	case removeNode:
		onNode(func(n *node) func() { return w.remove(c, n) })
	case freezeNode:
		onNode(func(n *node) func() { return w.freeze(c, n) })
	case drainNode:
		onNode(func(n *node) func() { return w.drain(c, n) })
	}
}

// seize has replicas suffer the same harm together.
func seize(suffer func(begin func() func()), harm func(*replica) (undo func()), replicas ...*replica) {
	for _, r := range replicas {
		r.Lock()
		defer r.Unlock()
	}
	suffer(func() func() {
		var undos []func()
		for _, r := range replicas {
			undos = append(undos, harm(r))
		}
		return func() {
			for _, undo := range undos {
				undo()
			}
		}
	})
}

func kill(r *replica) (undo func()) {
	if !r.Alive() {
		return func() {} // it stays dead, for requireAlive to find
	}
	r.Kill()
	return func() { r.Process = r.start() }
}

func pause(r *replica) (undo func()) {
	r.Signal(syscall.SIGSTOP)
	return func() { r.Signal(syscall.SIGCONT) }
}

func (w *world) killDatabase() (undo func()) {
	assert.NoError(w.t, w.database.Kill())
	return func() { assert.NoError(w.t, w.database.Restart(w.t.Context())) }
}

func (w *world) remove(c *cluster, n *node) (undo func()) {
	assert.NoError(w.t, c.Kubelet.RemoveNode(w.t.Context(), n.name))
	return func() {
		var err error
		n.name, err = c.Kubelet.AddNode(w.t.Context(), machine)
		assert.NoError(w.t, err)
	}
}

func (w *world) freeze(c *cluster, n *node) (undo func()) {
	assert.NoError(w.t, c.Kubelet.FreezeNotReady(w.t.Context(), n.name))
	return func() { assert.NoError(w.t, c.Kubelet.Thaw(w.t.Context(), n.name)) }
}

func (w *world) drain(c *cluster, n *node) (undo func()) {
	pods := c.Client.CoreV1().Pods(c.Namespace)
	list, err := pods.List(w.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.name})
	assert.NoError(w.t, err)
	var evictions sync.WaitGroup
	defer evictions.Wait()
	for _, pod := range list.Items {
		evictions.Go(func() {
			err := pods.EvictV1(w.t.Context(), &policy.Eviction{
				Name:          pod.Name,
				DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
			})
			if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
				assert.NoError(w.t, err)
			}
		})
	}
	return func() {}
}
