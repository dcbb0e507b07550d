package helm_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/towline/towline/cli"
	"github.com/towline/towline/controlplane"
	"github.com/towline/towline/dataplane"
	"github.com/towline/towline/deploy/helm/hooks"
)

type agentCommand struct {
	Connection cli.Connection     `embed:""`
	Settings   dataplane.Settings `embed:""`
}

// commands are those of towline that the charts run.
type commands struct {
	Agent  agentCommand          `cmd:""`
	Server controlplane.Settings `cmd:""`
	Hook   hooks.Commands        `cmd:""`
}

func (r release) command(t *testing.T, kind string) commands {
	var c commands
	parse(t, r.pod(t, kind).Spec, &c)
	return c
}

func TestChartsPassLint(t *testing.T) {
	for _, r := range []release{agent, agent.withEverything(), server, server.withEverything()} {
		output, err := helmCommand(t, os.DevNull, append([]string{"lint", "--strict", r.chart}, r.flags...)...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
}

func TestChartsRenderTheSameEveryTime(t *testing.T) {
	for _, r := range []release{agent.withEverything(), server.withEverything()} {
		require.Equal(t, r.objects(t), r.objects(t))
		// With no cluster, lookup gives the same nothing twice.
		templates, err := filepath.Glob(r.chart + "/templates/*")
		require.NoError(t, err)
		for _, path := range templates {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NotRegexp(t, `{{[^}]*\b(lookup|now|Capabilities|Revision|IsInstall|IsUpgrade)\b`, string(text), path)
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, named := range map[string]string{
		"shareLog=true":                                  "shareLog",
		"settings.maxPendingPod=3":                       "maxPendingPod",
		"settings.placeTimeout=10":                       "placeTimeout",
		"kind=StatefulSet":                               "kind",
		"server.url=":                                    "server.url",
		"server.url=towline.example.com":                 "/server/url",
		"image.repository=":                              "image.repository",
		"image.repository=example.com/towline:v1":        "/image/repository",
		"workloads.namespace=towline":                    "could read the agent's token",
		"placeholders.namespace=towline":                 "read its Secrets",
		"placeholders.namespace=towline-workloads":       "quota",
		"namespaceOnly=true,placeholders.namespace=warm": "priorityClassName",
	} {
		_, err := agent.set(values).template(t)
		require.ErrorContains(t, err, named, values)
	}
	for values, named := range map[string]string{
		"replica=3":                        "replica",
		"settings.retention=7d":            "retention",
		"ingress.enabled=true":             "ingress.host",
		"clusters[0].name=eu":              "tokenSecret",
		"prometheusRule.rules=alerts.yaml": "--set-file",
	} {
		_, err := server.set(values).template(t)
		require.ErrorContains(t, err, named, values)
	}
}

func TestValuesReachTheAgentsFlags(t *testing.T) {
	got := agent.withEverything().command(t, "Deployment").Agent
	require.Equal(t, cli.Connection{Server: "https://towline.example.com", Token: "towline-agent/token", CAFile: "/etc/towline/ca/ca.crt"}, got.Connection)
	require.Equal(t, dataplane.Settings{
		Namespace: "towline-workloads", Listen: ":8081", MaxPendingPods: 2_000_000,
		PlaceTimeout: 90 * time.Minute, ReserveAfter: 2 * time.Minute, StartGrace: 3 * time.Minute, NodeLostTimeout: 4 * time.Minute,
		ShareLogs: true, WarmGPUs: true,
		PlaceholderNamespace: "towline-placeholders", PlaceholderPriorityClass: "towline-placeholder", PlaceholderImage: "registry.k8s.io/pause:3.10",
	}, got.Settings)
}

func TestValuesReachTheServersFlags(t *testing.T) {
	got := server.withEverything().command(t, "Deployment").Server
	require.Equal(t, "towline-server/database-url", got.DatabaseURL)
	require.Equal(t, []string{"towline-server/admin-token"}, got.AdminToken)
	require.Equal(t, "/etc/towline/tls/tls.crt", got.TLSCert)
	require.Equal(t, 5_000_000, got.MaxQueueDepth)
	require.True(t, got.PgBouncer)
}

func TestEveryFlagHasAValue(t *testing.T) {
	// The charts derive these from other values.
	derived := []string{"Listen", "Namespace", "ShareLogs", "PlaceholderNamespace", "PlaceholderPriorityClass", "PlaceholderImage", "DatabaseURL", "AdminToken", "TLSCert", "TLSKey"}
	for chart, settings := range map[string]reflect.Type{agent.chart: reflect.TypeFor[dataplane.Settings](), server.chart: reflect.TypeFor[controlplane.Settings]()} {
		schema, err := os.ReadFile(chart + "/values.schema.json")
		require.NoError(t, err)
		for field := range settings.Fields() {
			if _, hidden := field.Tag.Lookup("hidden"); !hidden && !slices.Contains(derived, field.Name) {
				require.True(t, strings.Contains(strings.ToLower(string(schema)), `"`+strings.ToLower(field.Name)+`":`),
					"add %s to the settings in %s/values.schema.json", field.Name, chart)
			}
		}
	}
}

// granted lists what the chart's roles allow, as "namespace verb resource".
func granted(t *testing.T, r release) []string {
	var rights []string
	for _, o := range r.objects(t) {
		var role rbacv1.Role
		require.NoError(t, yaml.Unmarshal(o.text, &role))
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					rights = append(rights, o.Namespace+" "+verb+" "+resource)
				}
			}
		}
	}
	return rights
}

func TestNoRoleReachesASecretOrTheTokensNamespace(t *testing.T) {
	rights := granted(t, agent.withEverything().set("placeholders.createNamespace=false"))
	require.NotEmpty(t, rights)
	for _, right := range rights {
		require.Regexp(t, `^( (list|watch) (nodes|pods)|towline-(workloads|placeholders) \w+ [a-z/]+)$`, right)
		require.NotRegexp(t, `secrets|serviceaccounts|exec|attach`, right)
	}
	require.Empty(t, granted(t, server.withEverything()))
}

func TestLogsCanBeReadOnlyWhenShared(t *testing.T) {
	require.NotContains(t, granted(t, agent), "towline-workloads get pods/log")
	require.Contains(t, granted(t, agent.set("shareLogs=true")), "towline-workloads get pods/log")
}

func TestNamespaceOnlyMakesNothingClusterWide(t *testing.T) {
	for _, o := range agent.withEverything().set("namespaceOnly=true").objects(t) {
		require.NotEmpty(t, o.Namespace, o.Kind)
	}
}

func TestTwoAgentsShareNoObject(t *testing.T) {
	owners := map[string]bool{}
	beside := agent.set("workloads.namespace=team-c")
	beside.name = "team-c"
	for _, r := range []release{agent, agent.in("team-b"), beside, server} {
		for _, o := range r.objects(t) {
			key := o.Kind + " " + o.Namespace + "/" + o.Name
			require.False(t, owners[key], key)
			owners[key] = true
		}
	}
}
