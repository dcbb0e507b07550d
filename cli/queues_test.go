package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/cli"
	"github.com/towline/towline/controlplane/api"
)

func TestQueueSetKeepsWhatItLeavesOut(t *testing.T) {
	b := setup(t)
	b.fails(cli.ExitUsage, "queue", "set", "reports")
	b.ok("queue", "set", "reports", "--weight", "3", "--max-running", "5", "--cluster-selector", "region=eu", "--callback", "http://127.0.0.1:1/a")
	secret := b.ok("queue", "secret", "reports")
	require.Regexp(t, `^whsec_\S+\n$`, secret)

	b.ok("queue", "set", "reports", "--no-limit", "--callback", "http://127.0.0.1:1/b")
	described := b.ok("queue", "get", "reports")
	require.Regexp(t, `(?s)Weight: +3\nMax running: +no limit\nCluster selector: +region=eu\n.*:1/b\n`, described)
	require.NotContains(t, described, "whsec_")
	require.Equal(t, secret, b.ok("queue", "secret", "reports"))

	b.ok("queue", "set", "reports", "--any-cluster", "--no-callback")
	require.NotRegexp(t, "region|Callback", b.ok("queue", "get", "reports"))
	b.ok("queue", "delete", "reports")
	require.Contains(t, b.fails(cli.ExitError, "queue", "get", "reports"), "`towline queue list`")
}

func TestScheduleIsSetFromAJobAndRunByHand(t *testing.T) {
	b := setup(t)
	require.Contains(t, b.fails(cli.ExitUsage, "schedule", "set", "greet", "--cron", "@yearly"), "needs --cron and -f")
	b.ok("schedule", "set", "greet", "--cron", "@yearly", "-f", "../examples/job.yaml", "--queue", "reports")
	b.ok("schedule", "set", "greet", "--time-zone", "Asia/Tokyo", "-f", "../examples/workers.yaml")
	require.Regexp(t, `(?s)Cron: +@yearly \(Asia/Tokyo\)\n.*Queue: +reports\nPods: +worker \(4\)\nNext: .*\(in .*Last success: +never`, b.ok("schedule", "get", "greet"))

	id := b.ok("schedule", "run", "greet")
	require.Equal(t, id, b.ok("list", "--schedule", "greet", "-o", "id"))
	b.fails(cli.ExitError, "schedule", "run", "greet")
	b.ok("schedule", "delete", "greet")
	require.Contains(t, b.fails(cli.ExitError, "schedule", "resume", "greet"), "`towline schedule list`")
}

func TestCancelAndRerunTakeIDsOrAFilter(t *testing.T) {
	b := setup(t)
	ids := b.submit(workload("labels: {a: b}") + workload("labels: {a: b}") + workload())
	b.fails(cli.ExitUsage, "cancel", ids[0], "--queue", "default")
	require.Equal(t, "3 would be cancelled (dry run)\n", b.ok("cancel", "--all", "--dry-run"))
	b.ok("cancel", ids[2], "--dry-run")
	require.JSONEq(t, `{"count": 2}`, b.ok("cancel", "-l", "a=b", "-o", "json"))
	require.Equal(t, ids[2]+"\n", b.ok("list", "--state", "queued", "-o", "id"))

	again := strings.TrimSpace(b.ok("rerun", ids[0]))
	require.Equal(t, ids[0], decode[api.Workload](t, b.ok("get", again, "-o", "json")).RerunOf)
	require.Equal(t, "1 re-run\n", b.ok("rerun", "-l", "a=b"), "the other has had its re-run")
	b.fails(cli.ExitError, "rerun", ids[2])
}

func TestVariablesAloneChooseNothingToCancel(t *testing.T) {
	t.Setenv("TOWLINE_QUEUE", "reports")
	t.Setenv("TOWLINE_ALL", "true")
	for _, args := range [][]string{{"cancel"}, {"rerun"}, {"cancel", "--all=false"}} {
		require.Contains(t, begin(t, "", args...).exits(cli.ExitUsage).err.String(), "give either ids, or a filter")
	}
}

func TestServerDryRunStoresNothing(t *testing.T) {
	b := setup(t)
	id := b.submit(workload("idempotencyKey: k"))[0]
	dryRun := func(file string, code int) *command {
		return b.begin(file, "submit", "-f", "-", "--dry-run=server").exits(code)
	}
	require.Regexp(t, id+`.*\ndefault +NoMatchingCluster +- +new\n`, dryRun(workload("idempotencyKey: k")+workload("name: new"), 0).out.String())
	require.Contains(t, dryRun(workload("idempotencyKey: k", "name: other"), cli.ExitError).err.String(), "idempotencyKey")
	require.Equal(t, id+"\n", b.ok("list", "-o", "id"))
}

func TestWhyGivesThePlaceInLineAndDecisionsTheirReason(t *testing.T) {
	b := setup(t)
	b.submit(workload())
	b.startOne()
	ids := b.submit(workload() + workload())
	// A start joins the recent waits at the scaler's next tick.
	require.Eventually(t, func() bool { return strings.Contains(b.ok("why", ids[1]), "Lately") }, patience, patience/1000)
	require.Regexp(t, `(?s)State: +queued\n.*Place in line: +2\nLately: +of the last 1 like it.*\neu-1 `, b.ok("why", ids[1]))
	require.Contains(t, b.fails(cli.ExitError, "why", "ffffffffffff"), "`towline list`")
	require.Eventually(t, func() bool { return strings.Contains(b.ok("cluster", "decisions", "eu-1"), "CONSUMERS") }, patience, patience/1000)
}
