// Package doctor is `towline doctor`. It changes nothing: it only reads, and asks for dry runs.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/towline/towline/cli"
)

// Command takes the flags of the server and the agent, so in their pods it needs none.
type Command struct {
	Database   Database       `embed:"" group:"Database:"`
	Connection cli.Connection `embed:""`
	Cluster    Cluster        `embed:"" group:"Kubernetes:"`

	RequestTimeout time.Duration `default:"20s" help:"Longest wait for each of the three."`
	// Version is this program's.
	Version string `kong:"-"`
}

// Level says how much a finding matters.
type Level string

const (
	OK Level = "ok"
	// Warning is something that works, but at a cost or a risk.
	Warning Level = "warning"
	// Failure stops work or exposes a token.
	Failure Level = "FAILED"
)

// A Finding is the result of one check. Any but an OK has a Fix.
type Finding struct {
	Level     Level
	Text, Fix string
}

// A Section is the findings about one part of an installation.
type Section struct {
	Title    string
	Findings []Finding
}

func (s *Section) add(level Level, fix, format string, args ...any) {
	s.Findings = append(s.Findings, Finding{level, fmt.Sprintf(format, args...), fix})
}

func (s *Section) ok(format string, args ...any)        { s.add(OK, "", format, args...) }
func (s *Section) warn(fix, format string, args ...any) { s.add(Warning, fix, format, args...) }
func (s *Section) fail(fix, format string, args ...any) { s.add(Failure, fix, format, args...) }

// Examine checks each part that a flag names.
func (c *Command) Examine(ctx context.Context) []Section {
	var sections []Section
	examine := func(named bool, title string, check func(context.Context, *Section)) {
		if named {
			ctx, cancel := context.WithTimeout(ctx, c.RequestTimeout)
			defer cancel()
			section := Section{Title: title}
			check(ctx, &section)
			sections = append(sections, section)
		}
	}
	examine(c.Database.URL != "", "Database", c.Database.check)
	examine(c.Connection != cli.Connection{}, "Control plane", c.checkControlPlane)
	examine(c.Cluster.named(), "Kubernetes", c.Cluster.check)
	return sections
}

// Validate is called by kong.
func (c *Command) Validate() error {
	if c.RequestTimeout <= 0 {
		return errors.New("--request-timeout must be above zero")
	}
	if c.Database.URL == "" && c.Connection == (cli.Connection{}) && !c.Cluster.named() {
		return errors.New("nothing to check: give --database-url, --server with --token, or --kubeconfig; or run this in the server's or the agent's pod")
	}
	return nil
}

func (c *Command) Run(ctx context.Context, t *cli.Terminal) error {
	sections := c.Examine(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failures := report(t.Out, sections); failures > 0 {
		return fmt.Errorf("%d of the checks failed", failures)
	}
	return nil
}

func report(out io.Writer, sections []Section) (failures int) {
	for _, section := range sections {
		fmt.Fprintln(out, section.Title)
		for _, f := range section.Findings {
			fmt.Fprintf(out, "  %-8s %s\n", f.Level, oneLine(f.Text))
			if f.Fix != "" {
				fmt.Fprintf(out, "  %-8s Fix: %s\n", "", oneLine(f.Fix))
			}
			if f.Level == Failure {
				failures++
			}
		}
	}
	return failures
}

// oneLine keeps other programs' words from steering the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
