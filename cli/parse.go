package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

// Main runs the command that args name in grammar, and returns its exit code.
func Main(ctx context.Context, grammar any, args []string, t *Terminal, options ...kong.Option) int {
	parser := kong.Must(grammar, append(options,
		kong.Name("towline"),
		kong.DefaultEnvars("TOWLINE"),
		kong.Writers(t.Out, t.Err),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true}),
		kong.Bind(t),
		kong.BindFor(ctx),
	)...)
	kongplete.Complete(parser, kongplete.WithPredictors(predictors(ctx)))
	command, err := parser.Parse(arrange(args))
	if failure, ok := errors.AsType[*kong.ParseError](err); ok {
		path := ""
		if selected := failure.Context.Selected(); selected != nil {
			path = commandPath(selected)
		}
		if (path == "submit " || path == "apply ") && strings.HasPrefix(err.Error(), "unexpected argument") {
			err = fmt.Errorf("%w; each file needs its own -f, and a folder stands for its files", err)
		}
		err = exit(ExitUsage, "%w\nSee `towline %s--help`", err, path)
	}
	if err == nil {
		err = command.Run()
	}
	return t.Finish(err)
}

func commandPath(node *kong.Node) string {
	if node.Parent == nil {
		return ""
	}
	return commandPath(node.Parent) + node.Name + " "
}

var leadingFlags = []string{"--server", "--token", "--ca-file", "--request-timeout", "--output", "-o"}

// arrange accepts two habits from kubectl: `help COMMAND`, and connection flags before the command.
// They are not global flags, because commands such as server and dev have no use for them.
func arrange(args []string) []string {
	if len(args) == 0 {
		return []string{"--help"}
	}
	if args[0] == "help" {
		return slices.Concat(args[1:], []string{"--help"})
	}
	lead := 0
	for lead < len(args) {
		name, _, hasValue := strings.Cut(args[lead], "=")
		if !slices.Contains(leadingFlags, name) {
			break
		}
		if lead++; !hasValue {
			lead++
		}
	}
	if lead >= len(args) {
		return args
	}
	// They go before any other flag, so that the last of two still wins.
	command := lead
	for command < len(args) && !strings.HasPrefix(args[command], "-") {
		command++
	}
	return slices.Concat(args[lead:command], args[:lead], args[command:])
}
