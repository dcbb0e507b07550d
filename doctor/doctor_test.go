package doctor

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/cli"
	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

func TestMain(m *testing.M) { kubetest.Main(m, pgtest.Stop) }

// doctor runs the command as a user would.
func doctor(t *testing.T, flags ...string) (output string, code int) {
	var grammar struct {
		Doctor Command `cmd:""`
	}
	var out bytes.Buffer
	code = cli.Main(t.Context(), &grammar, append([]string{"doctor", "--request-timeout=2m"}, flags...), &cli.Terminal{Out: &out, Err: &out})
	return out.String(), code
}

// requireFinding takes patterns for the text and the fix.
func requireFinding(t require.TestingT, output string, level Level, text, fix string) {
	require.Regexp(t, `(?m)^  `+string(level)+` +.*`+text+`.*\n +Fix: .*`+fix, output)
}

func requireFailure(t *testing.T, text, fix string, flags ...string) string {
	t.Helper()
	output, code := doctor(t, flags...)
	requireFinding(t, output, Failure, text, fix)
	require.Equal(t, cli.ExitError, code)
	return output
}

func requireWarning(t *testing.T, text, fix string, flags ...string) {
	t.Helper()
	output, code := doctor(t, flags...)
	requireFinding(t, output, Warning, text, fix)
	require.Zero(t, code, output)
}

func printed(s Section) string {
	var out strings.Builder
	report(&out, []Section{s})
	return out.String()
}

func TestWithNothingToCheckItSaysWhatToGive(t *testing.T) {
	output, code := doctor(t)
	require.Equal(t, cli.ExitUsage, code)
	require.Contains(t, output, "--database-url")
}

func TestOtherProgramsWordsStayOnOneLine(t *testing.T) {
	var s Section
	s.ok("a\n\tb\x1b[2J")
	require.Equal(t, "\n  ok       a b [2J\n", printed(s))
}
