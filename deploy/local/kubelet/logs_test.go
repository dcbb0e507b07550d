package kubelet_test

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/deploy/local/kubelet"
)

func TestLogsAreServedThroughTheAPIServer(t *testing.T) {
	b := setup(t)
	long := strings.Repeat("x", 40_000) + "\n"
	b.create(pod("a",
		kubelet.Script{Log: "one\n" + long + "three\n"}.Container("scripted"), shell("process", "echo out; printf err >&2"),
		heldBy("go", idles.Container("waiting"))))
	b.awaitStates("a", "Completed", "Completed", held)

	for want, options := range map[string]corev1.PodLogOptions{
		"out\nerr":                 {Container: "process"},
		"err":                      {Container: "process", TailLines: new(int64(1))},
		"":                         {Container: "process", TailLines: new(int64(0))},
		long + "three\n":           {Container: "scripted", TailLines: new(int64(2))},
		"one\n" + long + "three\n": {Container: "scripted", TailLines: new(int64(9)), Follow: true},
		"thr":                      {Container: "scripted", TailLines: new(int64(1)), LimitBytes: new(int64(3))},
	} {
		log, err := b.pods.GetLogs("a", &options).DoRaw(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, string(log))
	}
	require.ErrorContains(t, b.pods.GetLogs("a", &corev1.PodLogOptions{Container: "waiting"}).Do(t.Context()).Error(), "waiting to start")
	require.ErrorContains(t, b.pods.GetLogs("a", &corev1.PodLogOptions{Container: "process", Timestamps: true}).Do(t.Context()).Error(), "timestamps")
}

func TestAFollowedLogEndsWithItsContainer(t *testing.T) {
	b := setup(t)
	b.create(pod("a", shell("main", "trap 'echo bye; exit' TERM; echo hello; sleep 600 & wait")))
	b.awaitLog("a", "hello")
	stream, err := b.pods.GetLogs("a", &corev1.PodLogOptions{Follow: true}).Stream(t.Context())
	require.NoError(t, err)
	defer stream.Close()
	lines := bufio.NewReader(stream)
	line, err := lines.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "hello\n", line)

	b.delete("a", 3600)
	rest, err := io.ReadAll(lines)
	require.NoError(t, err)
	require.Equal(t, "bye\n", string(rest))
}
