// Package hooks is what the Helm charts' Jobs run. The image has no shell, so they are commands of towline.
package hooks

// Commands is `towline hook`.
type Commands struct {
	Register Register `cmd:"" help:"Register clusters with the tokens that they already have. Safe to repeat."`
	CleanUp  CleanUp  `cmd:"" help:"Remove all that an uninstalled agent made, running pods included."`
}
