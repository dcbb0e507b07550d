package monitoring

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane"
	"github.com/towline/towline/deploy/local/child"
	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
	"github.com/towline/towline/deploy/local/servicetest"
)

func get(t require.TestingT, address string) string {
	reply, err := http.Get(address)
	require.NoError(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return string(body)
}

var selector = regexp.MustCompile(`\b(towline_\w+)(\{[^}]*\})?`)

// labelsIn gives the labels that text uses with each metric, whether it is a scrape, a query or a page.
func labelsIn(text string) map[string]sets.Set[string] {
	found := map[string]sets.Set[string]{}
	for _, match := range selector.FindAllStringSubmatch(text, -1) {
		name := match[1]
		found[name] = found[name].Union(sets.New(matches(`(\w+)[=!]=?~?\\?"`, match[2])...))
	}
	return found
}

func TestMetrics(t *testing.T) {
	cluster := kubetest.Cluster(t)
	cluster.AddNodes(t, 1, kubelet.Node{})
	plane := servicetest.StartServer(t, pgtest.URL(t))
	agent := plane.StartAgent(t, "eu", cluster.Config(), servicetest.Defaults[dataplane.Settings](t, "--namespace", cluster.Namespace))
	prometheus := startPrometheus(t, plane.URL, agent.URL)

	// Everything that a user can choose freely holds this word.
	word := "x" + strings.ToLower(rand.Text())
	spec := servicetest.Workload(kubelet.Script{ExitCode: 1, Reason: word, Message: word})
	spec.Name, spec.MutexKey, spec.IdempotencyKey, spec.Labels = word, word, word, map[string]string{word: word}
	failed := plane.Run(t, spec, api.Failed)
	plane.Run(t, servicetest.Workload(kubelet.Script{}), api.Succeeded)
	for _, path := range []string{"/", "/v1/", "/v1/workloads/", "/v1/clusters/", "/v1/workloads?queue="} {
		get(t, plane.URL+path+word)
	}
	scraped := get(t, plane.URL+"/metrics") + get(t, agent.URL+"/metrics")
	exposed := labelsIn(scraped)

	t.Run("labels are bounded", func(t *testing.T) {
		require.NotContains(t, scraped, word)
		require.NotContains(t, scraped, failed.ID)
		// An administrator names the first two. The rest take constants.
		bounded := sets.New("queue", "cluster", "state", "outcome", "reason", "operation", "code", "loop", "kind", "result", "le")
		for name, labels := range exposed {
			require.Empty(t, labels.Difference(bounded), name)
		}
	})

	t.Run("only real ones are used", func(t *testing.T) {
		for _, file := range []string{rulesFile, ruleTestsFile, dashboardFile, manualFile} {
			for name, labels := range labelsIn(read(t, file)) {
				if prefix := strings.HasSuffix(name, "_"); !prefix {
					require.True(t, exposed[name] != nil, "%s names %s", file, name)
					require.Empty(t, labels.Difference(exposed[name]).Delete("namespace", "instance"), "%s, on %s", file, name)
				}
			}
		}
	})

	t.Run("the manual lists them all", func(t *testing.T) {
		listed := labelsIn(read(t, manualFile))
		for _, name := range matches(`# TYPE (towline_\w+)`, scraped) {
			assert.True(t, listed[name] != nil, "add %s to %s", name, manualFile)
		}
	})

	t.Run("every panel has data", func(t *testing.T) {
		var dashboard struct {
			Panels []struct {
				Targets []struct{ Expr, LegendFormat string }
			}
		}
		require.NoError(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))
		require.NotEmpty(t, dashboard.Panels)
		variables := strings.NewReplacer("$namespace", ".*", "$queue", "default", "$cluster", "eu", "$__rate_interval", "5m")
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				labels := prometheus.firstSeries(t, variables.Replace(target.Expr))
				for _, label := range matches(`{{(\w+)}}`, target.LegendFormat) {
					require.Contains(t, labels, label, target.Expr)
				}
			}
		}
	})

	t.Run("the manual's KEDA queries have data", func(t *testing.T) {
		queries := matches(`(?m)^ +query: (.*)`, read(t, manualFile))
		require.NotEmpty(t, queries)
		for _, query := range queries {
			prometheus.firstSeries(t, query)
		}
	})
}

// prometheusURL is a real Prometheus.
type prometheusURL string

func startPrometheus(t *testing.T, server, agent string) (address prometheusURL) {
	dir := t.TempDir()
	config := filepath.Join(dir, "prometheus.yaml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `
global: {scrape_interval: 1s}
scrape_configs:
  - {job_name: server, static_configs: [{targets: [%q]}]}
  - {job_name: agent, static_configs: [{targets: [%q]}]}
`, strings.TrimPrefix(server, "http://"), strings.TrimPrefix(agent, "http://")), 0o600))
	require.NoError(t, child.RetryIfPortTaken(func() error {
		port, err := child.FreePort()
		require.NoError(t, err)
		listen := fmt.Sprint("127.0.0.1:", port)
		address = prometheusURL("http://" + listen)
		process, err := child.Start(program(t, "prometheus", "--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", listen), filepath.Join(dir, "log"))
		require.NoError(t, err)
		t.Cleanup(process.Kill)
		return process.WaitReady(t.Context(), func(context.Context) error {
			if !strings.Contains(child.Tail(filepath.Join(dir, "log"), 4096), "ready to receive") {
				return errors.New("it is still starting")
			}
			return nil
		})
	}))
	return address
}

// firstSeries waits for a query to have a result, and returns its labels.
func (p prometheusURL) firstSeries(t *testing.T, query string) map[string]string {
	var reply struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	servicetest.Eventually(t, func(c *assert.CollectT) {
		body := get(c, string(p)+"/api/v1/query?query="+url.QueryEscape(query))
		require.NoError(c, json.Unmarshal([]byte(body), &reply))
		require.NotEmpty(c, reply.Data.Result, "%s gives %s", query, body)
	})
	return reply.Data.Result[0].Metric
}
