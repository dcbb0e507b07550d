// Package monitoring tests the alert rules, the dashboard and the manual's table of metrics.
package monitoring

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

func TestMain(m *testing.M) { kubetest.Main(m, pgtest.Stop) }

const (
	rulesFile     = "alerts.yaml"
	ruleTestsFile = "testdata/alerts_test.yaml"
	dashboardFile = "dashboard.json"
	manualFile    = "../../docs/operations.md"
)

func program(t *testing.T, name string, args ...string) *exec.Cmd {
	path, err := exec.LookPath(name)
	require.NoError(t, err, "install Prometheus: apt-get install prometheus, or brew install prometheus")
	return exec.Command(path, args...)
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// matches returns the first group of each match.
func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestAlertsFireOnlyWhenTheyShould(t *testing.T) {
	output, err := program(t, "promtool", "test", "rules", ruleTestsFile).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestEachAlertHasATestAndAnEntryInTheManual(t *testing.T) {
	alerts := matches(`alert: (\w+)`, read(t, rulesFile))
	require.NotEmpty(t, alerts)
	require.ElementsMatch(t, alerts, matches(`- alertname: (\w+)`, read(t, ruleTestsFile)))
	require.ElementsMatch(t, alerts, matches("(?m)^\\| `(Towline\\w+)`", read(t, manualFile)))
}
