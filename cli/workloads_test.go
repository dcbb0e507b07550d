package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/towline/towline/cli"
	"github.com/towline/towline/controlplane/api"
)

func TestWorkloadIsSubmittedReadListedAndCancelled(t *testing.T) {
	b := setup(t)
	require.JSONEq(t, `{"items": []}`, b.ok("list", "-o", "json"))
	first := decode[api.Workload](t, b.begin(workload("name: first", "labels: {team: a}"),
		"submit", "-f", "-", "-o", "json", "--cluster-selector", "region=eu").exits(0).out.String())
	require.Equal(t, map[string]string{"region": "eu"}, first.ClusterSelector)
	prefix := first.ID[:len(first.ID)-2]
	require.Regexp(t, `(?m)^Name: +first\nState: +queued$`, b.ok("get", prefix))
	var read api.Workload
	require.NoError(t, yaml.UnmarshalStrict([]byte(b.ok("get", first.ID, "-o", "yaml")), &read))
	require.Equal(t, first.Pods, read.Pods)

	second := b.submit(workload("name: second"))[0]
	require.Regexp(t, `^ID +STATE .* NAME\n`+second+` +queued .* second\n`+first.ID+` .* first\n$`, b.ok("list"))
	require.Equal(t, first.ID+"\n", b.ok("list", "-l", "team=a", "-o", "id"))

	cancel := b.begin("", "cancel", "ffffffffffff", second, "-o", "json").exits(cli.ExitError)
	require.Contains(t, cancel.err.String(), "`towline list` shows")
	require.Equal(t, api.Cancelled, decode[api.Page[api.Workload]](t, cancel.out.String()).Items[0].State, "a bad id must not spare the rest")
	require.Equal(t, second+"\n", b.ok("list", "--state", "cancelled,failed", "-o", "id"))
}

func TestLargeFileGoesInBatchesAndAPartialFailureSaysWhereItStopped(t *testing.T) {
	b := setup(t)
	b.submit(workload("idempotencyKey: taken", "name: another"))
	file := strings.Repeat(workload(), api.MaxBatchItems+1) + workload("idempotencyKey: taken")
	submit := b.begin(file, "submit", "-f", "-").exits(cli.ExitError)
	stored := strings.Fields(submit.out.String())
	require.Len(t, stored, api.MaxBatchItems)
	require.Contains(t, submit.err.String(), `idempotencyKey "taken"`)
	require.Contains(t, submit.err.String(), "None from stdin:3002 (document 1001) on was submitted")

	all := strings.Fields(b.ok("list", "--limit", "0", "-o", "id"))
	require.Len(t, all, api.MaxBatchItems+1)
	require.Subset(t, all, stored)
	page := decode[api.Page[api.Workload]](t, b.ok("list", "--limit", "501", "-o", "json"))
	require.Equal(t, all[501:503], strings.Fields(b.ok("list", "--limit", "2", "--cursor", page.Next, "-o", "id")))
}

func TestOneBadDocumentSubmitsNothing(t *testing.T) {
	b := setup(t)
	complaint := b.begin(workload()+workload("timeout: soon")+workload("queue: a"), "submit", "-f", "-", "--queue", "b").exits(cli.ExitError).err.String()
	require.Contains(t, complaint, "stdin:6 (document 2): timeout: must be a duration")
	require.Contains(t, complaint, `stdin:8 (document 3): its queue is "a", but --queue`)
	b.begin(workload(), "submit", "-f", "-", "--dry-run").exits(0)
	require.Empty(t, b.ok("list", "-o", "id"))
}

func TestDryRunNeedsNoControlPlaneAndPrintsWhatCanBeSubmitted(t *testing.T) {
	once := begin(t, workload()+workload("name: no", `labels: {a: "null", b: "1.10"}`, `mutexKey: "a: b #\uFFFF "`),
		"submit", "-f", "-", "--dry-run", "-o", "yaml").exits(0).out.String()
	require.Contains(t, once, "restartPolicy: Never")
	require.Contains(t, once, `name: "no"`, "YAML 1.1 would read it as false")
	require.Equal(t, once, begin(t, once, "submit", "-f", "-", "--dry-run", "-o", "yaml").exits(0).out.String())
}

func TestWaitOutlastsARestart(t *testing.T) {
	b := setup(t)
	submit := b.begin(workload("name: w"), "submit", "-f", "-", "--wait", "-o", "json")
	submit.prints(&submit.err, "w queued")
	b.stop()
	submit.prints(&submit.err, "trying again")
	b.start()
	agent := b.startOne()
	submit.prints(&submit.err, "w running on eu-1")
	agent.end(succeeded)
	require.Equal(t, api.Succeeded, decode[api.Workload](t, submit.exits(0).out.String()).State)
}

func TestWaitThatEndsEarlyLeavesTheWorkloadAlone(t *testing.T) {
	b := setup(t)
	id := b.submit(workload())[0]
	require.Contains(t, b.fails(cli.ExitTimeout, "wait", id, "--timeout", "50ms"), "`towline wait "+id+"`")
	b.fails(cli.ExitError, "wait", id, "ffffffffffff")

	wait := b.begin("", "wait", id)
	wait.prints(&wait.err, "queued")
	wait.interrupt()
	wait.exits(cli.ExitInterrupted)
	require.Equal(t, id+"\n", b.ok("list", "--state", "queued", "-o", "id"))

	b.ok("cancel", id)
	b.fails(cli.ExitCancelled, "wait", id)
}

func TestFailureIsExplainedAndItsTextStaysText(t *testing.T) {
	b := setup(t)
	const hostile = "boom\x1b[2J\r\u009b\x7f\u202e"
	id := b.submit(workload(`name: "größe\u202e"`))[0]
	member := api.Member{Name: "a", ExitCode: new(int32(7)), Message: hostile + "\nFORGED", LogTail: "one\n" + hostile}
	b.startOne().end(api.Verdict{Outcome: api.OutcomeFailed, Reason: api.ReasonMemberFailed, Message: hostile}, member)

	described := b.ok("get", id)
	require.Regexp(t, `\na .* 7 .* boom\\x1b\[2J\\r`, described)
	require.NotContains(t, described, "\nFORGED")
	asJSON := b.ok("get", id, "-o", "json")
	require.Equal(t, member.Message, decode[api.Workload](t, asJSON).Attempts[0].Members[0].Message)
	asYAML := b.ok("get", id, "-o", "yaml")
	var read api.Workload
	require.NoError(t, yaml.Unmarshal([]byte(asYAML), &read))
	require.Equal(t, member.Message, read.Attempts[0].Members[0].Message)
	for _, output := range []string{described, asJSON, asYAML, b.ok("list"), b.fails(cli.ExitFailed, "wait", id)} {
		require.Contains(t, output, "größe")
		require.False(t, strings.ContainsAny(output, "\x1b\r\u009b\x7f\u202e"), "%q", output)
	}
}

func TestWatchShowsArrivalsAndWhatBecameOfThoseThatLeft(t *testing.T) {
	b := setup(t)
	first := b.submit(workload())[0]
	watch := b.begin("", "list", "--watch", "--state", "queued")
	watch.prints(&watch.out, first+"  queued")
	second := b.submit(workload())[0]
	watch.prints(&watch.out, second+"  queued")
	b.ok("cancel", first)
	watch.prints(&watch.out, first+"  cancelled")
	watch.interrupt()
	require.Equal(t, 4, strings.Count(watch.exits(0).out.String(), "\n"), "a header, and each change once:\n%s", &watch.out)
}
