package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/cli"
	"github.com/towline/towline/controlplane/api"
)

const (
	scheduleFile = `
kind: Schedule
name: yearly
cron: "@yearly"
workload:
  queue: reports
  pods: [{name: a, spec: {containers: [{name: main, image: i, resources: {requests: {cpu: 0.5}}}]}}]
`
	platformFile = scheduleFile + `---
kind: Cluster
name: eu-1
labels: {region: eu, gpu: "no"}
queues: [reports]
scaler: {max: 7, cooldown: 90s}
---
kind: Queue
name: reports
weight: 3
callback: {url: "http://127.0.0.1:1/ended"}
`
)

// apply returns the rows that a file gives, with single spaces.
func (b *bundle) apply(file string, flags ...string) string {
	b.t.Helper()
	out := b.begin(file, append([]string{"apply", "-f", "-"}, flags...)...).exits(0).out.String()
	return strings.TrimPrefix(strings.Join(strings.Fields(out), " "), "OBJECT RESULT FIELDS ")
}

func TestApplyIsSafeToRepeatAndUndoesNoPause(t *testing.T) {
	b := setup(t)
	const created = "queue/reports created - cluster/eu-1 created - schedule/yearly created -"
	require.Equal(t, created, b.apply(platformFile, "--dry-run"))
	require.Equal(t, created, b.apply(platformFile))
	secret := b.ok("queue", "secret", "reports")
	b.ok("queue", "pause", "reports")
	b.ok("schedule", "suspend", "yearly")

	resaved := "\uFEFF# platform\n---\n---" + strings.ReplaceAll(platformFile, "\n", "\r\n")
	require.Equal(t, strings.ReplaceAll(created, "created", "unchanged"), b.apply(resaved))

	// What a file no longer says goes back to its default.
	edited := strings.NewReplacer(`, gpu: "no"`, "", "max: 7, ", "", "queues: [reports]\n", "", "weight: 3", "maxRunning: 5", "@yearly", "@monthly").Replace(platformFile)
	require.Equal(t, "queue/reports configured maxRunning, weight cluster/eu-1 configured labels.gpu, queues, scaler.max schedule/yearly configured cron", b.apply(edited))
	require.NotContains(t, b.apply(edited), "configured")
	require.Equal(t, secret, b.ok("queue", "secret", "reports"))
	require.Regexp(t, `reports +paused +1 .* 5 `, b.ok("queue", "list"))
	require.Regexp(t, `yearly +suspended .* @monthly`, b.ok("schedule", "list"))
	require.Equal(t, 1000, *decode[api.Cluster](t, b.ok("cluster", "get", "eu-1", "-o", "json")).Scaler.Max)
}

func TestApplyChecksEverythingBeforeItChangesAnything(t *testing.T) {
	b := setup(t)
	for extra, want := range map[string]string{
		"kind: Cluster\nname: b\nscaler: {min: 2000}": "stdin:22 (document 4): scaler.min: must not be above max",
		"kind: Cluster\nname: b\ntoken: t":            "stdin:22 (document 4): token: ",
		"kind: Queue\nname: b\nweight: 0":             "stdin:22 (document 4): weight: ",
		"kind: Queue\nname: reports":                  "the Queue reports is also set at stdin:15",
		"kind: Schedule\nname: b\ncron: hourly":       "stdin:22 (document 4): cron: ",
		"pods: []":                                    "`towline submit` takes workloads",
	} {
		require.Contains(t, b.begin(platformFile+"---\n"+extra, "apply", "-f", "-").exits(cli.ExitError).err.String(), want)
	}
	require.Contains(t, b.begin(scheduleFile, "submit", "-f", "-").exits(cli.ExitError).err.String(), "is for `towline apply`")

	submitter := b.ok("token", "create", "--role", "submitter", "--queues", "reports")
	foreign := scheduleFile + "---" + strings.NewReplacer("name: yearly", "name: other", "reports", "payroll").Replace(scheduleFile)
	require.Contains(t, b.begin(foreign, "apply", "-f", "-", "--token", submitter).exits(cli.ExitError).err.String(), "may not set the Schedule other")
	require.Empty(t, b.ok("schedule", "list", "-o", "id")+b.ok("cluster", "list", "-o", "id"))
	require.NotContains(t, b.ok("queue", "list"), "reports")

	require.Equal(t, "schedule/yearly created -", b.apply(scheduleFile, "--token", submitter))
	require.Contains(t, begin(t, platformFile, "apply", "-f", "-", "--dry-run=client").exits(0).out.String(), "valid")
}
