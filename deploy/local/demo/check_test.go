package demo

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func TestCheckCatchesLostRecordsAndWrongRegions(t *testing.T) {
	clusters := []api.Cluster{
		{Name: "eu-1", Labels: map[string]string{regionLabel: "eu"}},
		{Name: "us-1", Labels: map[string]string{regionLabel: "us"}},
	}
	records := func(sync int) string {
		var text bytes.Buffer
		require.NoError(t, writeRecords(&text, sync, 0))
		return text.String()
	}
	judge := func(state api.State, cluster, arrived string) error {
		message, err := receipt(strings.NewReader(arrived))
		require.NoError(t, err)
		return check([]api.Workload{{
			ClusterSelector: map[string]string{regionLabel: "eu"},
			State:           state,
			Attempts:        []api.Attempt{{Cluster: cluster, Members: []api.Member{{Name: "destination", Message: message}}}},
		}}, clusters)
	}
	_, allButFirst, _ := strings.Cut(records(0), "\n")

	require.NoError(t, judge(api.Succeeded, "eu-1", records(0)))
	require.ErrorContains(t, judge(api.Succeeded, "eu-1", allButFirst), "got \"1999 records")
	require.ErrorContains(t, judge(api.Succeeded, "eu-1", records(1)), "got \"2000 records")
	require.ErrorContains(t, judge(api.Succeeded, "us-1", records(0)), "reached us-1")
	require.ErrorContains(t, judge(api.Failed, "eu-1", records(0)), "failed")
}
