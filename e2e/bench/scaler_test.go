package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestScalerPrintsARowForEachPolicyAndAPlot(t *testing.T) {
	dir := t.TempDir()
	var csv, out bytes.Buffer
	require.NoError(t, spikesCmd{Days: 0.02, Between: 300, Duration: time.Minute}.Run(&csv))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "trace.csv"), csv.Bytes(), 0o600))
	file, err := os.Open(filepath.Join(dir, "trace.csv"))
	require.NoError(t, err)

	cmd := scalerCmd{
		Trace: file, JSON: true, Days: 5, Target: 30 * time.Second, Startup: 2 * time.Minute,
		Baselines: true, Plot: filepath.Join(dir, "plot.svg"),
	}
	require.NoError(t, cmd.Run(&out))

	var rows []map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(out.Bytes(), &rows))
	var policies []string
	for _, row := range rows {
		require.Len(t, row, 6)
		for _, field := range []string{"setting", "consumerSeconds", "idleSeconds", "p95WaitSeconds", "p99WaitSeconds"} {
			require.Contains(t, row, field)
		}
		policies = append(policies, string(row["policy"]))
	}
	require.Subset(t, policies, []string{`"towline"`, `"hpa"`, `"keda"`, `"knative"`, `"prophetstor-style"`, `"oracle"`})

	plot, err := os.ReadFile(cmd.Plot)
	require.NoError(t, err)
	var svg struct {
		Lines []struct{} `xml:"polyline"`
	}
	require.NoError(t, xml.Unmarshal(plot, &svg))
	require.Len(t, svg.Lines, 6)
}
