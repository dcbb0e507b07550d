//go:build bench

package control

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/towline/towline/e2e/bench/figure"
	"github.com/towline/towline/e2e/rig"
)

var documents = flag.Int("documents", 1000, "documents in the file that the CLI submits")

func BenchmarkFileThroughCLI(b *testing.B) {
	p := newPlane(b, rig.Options{})
	for _, n := range []int{1, *documents, 10 * *documents} {
		var text []byte
		for _, spec := range p.triplets(n) {
			document, err := yaml.Marshal(spec)
			p.check(err)
			text = append(append(text, "---\n"...), document...)
		}
		file := filepath.Join(b.TempDir(), "syncs.yaml")
		p.check(os.WriteFile(file, text, 0o600))

		var times figure.Samples
		for range *figure.Rounds {
			var ids bytes.Buffer
			submit := exec.Command(rig.Binary(b), "submit", "-f", file, "--server", p.Server.URL, "--token", p.Token)
			submit.Stdout, submit.Stderr = &ids, os.Stderr
			times.Add(p.timed(submit.Run))
			require.Len(b, bytes.Fields(ids.Bytes()), n)
		}
		figure.Print(b, "towline submit -f, ms for a YAML file of "+count(n), times, "")
	}
}
