package main

import (
	"fmt"
	"runtime/debug"

	"github.com/towline/towline/cli"
)

// version is set by a release build, with -ldflags "-X main.version=v1.2.3".
var version string

func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

type versionCommand struct{}

func (versionCommand) Run(t *cli.Terminal) error {
	_, err := fmt.Fprintln(t.Out, "towline", currentVersion())
	return err
}
