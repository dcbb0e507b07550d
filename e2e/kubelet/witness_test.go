//go:build containers && linux

package kubelet

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/towline/towline/controlplane/api"
)

// A witness hears from containers themselves, so what it knows owes nothing to Towline or Kubernetes.
type witness struct {
	url string
	// proceed ends every container's call of the shell function "pause", now and later.
	proceed func()

	mu    sync.Mutex
	heard []string
	last  time.Time
}

func newWitness(t testing.TB) *witness {
	proceeding := make(chan struct{})
	w := &witness{proceed: sync.OnceFunc(func() { close(proceeding) })}
	mux := http.NewServeMux()
	mux.HandleFunc("/say/{member}/{word}", func(_ http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.heard, w.last = append(w.heard, r.PathValue("member")+" "+r.PathValue("word")), time.Now()
	})
	mux.HandleFunc("/pause", func(http.ResponseWriter, *http.Request) { <-proceeding })
	listener, err := net.Listen("tcp", machineIP+":0")
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	server.Start()
	t.Cleanup(func() { w.proceed(); server.Close() })
	w.url = server.URL
	return w
}

// A shell handles a signal during wait, but not while a command runs in the foreground.
const shellFunctions = `
say() { busybox wget -q -Y off -O /dev/null "%[1]s/say/${TOWLINE_MEMBER:-injected}/$1"; }
pause() { busybox wget -q -Y off -O /dev/null %[1]s/pause & wait $!; }
forever() { busybox sleep 86400 & wait $!; }
result() { echo -n "$1" >/dev/termination-log; }
`

// container runs a shell script. It asks for some room, or there would be none to keep warm for its like.
func (w *witness) container(name, script string) corev1.Container {
	return corev1.Container{
		Name: name, Image: busyboxImage, Command: []string{"busybox", "sh", "-ec", fmt.Sprintf(shellFunctions, w.url) + script},
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m")}},
	}
}

// member runs a shell script in a pod of its own.
func (w *witness) member(name, script string) api.Pod {
	return api.Pod{Name: name, Spec: corev1.PodSpec{Containers: []corev1.Container{w.container("main", script)}}}
}

// said returns what containers have said, in order, as "MEMBER WORD".
func (w *witness) said() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.heard)
}

func (w *witness) lastHeard() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.last
}

// await waits until containers have said exactly these things, in any order.
func (w *witness) await(t testing.TB, want ...string) {
	t.Helper()
	eventually(t, func(collect *assert.CollectT) { require.ElementsMatch(collect, want, w.said()) })
}

const absentTag = ":absent"

// absentImage is in a registry that holds nothing.
func absentImage(t testing.TB) string {
	registry := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(registry.Close)
	return registry.Listener.Addr().String() + "/sink" + absentTag
}
