// Command build is behind `make image`, `make push` and `make release`.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/alecthomas/kong"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/towline/towline/deploy/image"
	"github.com/towline/towline/deploy/release"
)

type flags struct {
	Version string `required:"" help:"What 'towline version' prints, and the image's tag."`
	Dir     string `default:"dist" help:"Where files go."`
}

type imageCommand struct{}

func (imageCommand) Run(ctx context.Context, f flags) error {
	path, tag := filepath.Join(f.Dir, "towline-image.tar"), "localhost/towline:"+f.Version
	if err := image.WriteArchive(ctx, path, tag, f.Version); err != nil {
		return err
	}
	fmt.Println(path, "holds", tag)
	return nil
}

type pushCommand struct {
	Repository image.Repository `required:"" help:"As in registry.example.com/towline."`
	Arch       []string         `default:"amd64,arm64" enum:"amd64,arm64" help:"The nodes' processors."`
}

func (c pushCommand) Run(ctx context.Context, f flags) (err error) {
	images := make([]v1.Image, len(c.Arch))
	for i, arch := range c.Arch {
		if images[i], err = image.Build(ctx, arch, f.Version); err != nil {
			return err
		}
	}
	pushed, err := c.Repository.Push(ctx, f.Version, images...)
	if err == nil {
		fmt.Println(pushed)
	}
	return err
}

type archivesCommand struct {
	Platforms []release.Platform `arg:"" optional:"" help:"As in linux/amd64. Default: Linux and macOS, on amd64 and arm64."`
}

func (c archivesCommand) Run(ctx context.Context, f flags) error {
	if len(c.Platforms) == 0 {
		c.Platforms = release.Platforms
	}
	if err := release.Write(ctx, f.Dir, f.Version, c.Platforms...); err != nil {
		return err
	}
	fmt.Println(filepath.Join(f.Dir, release.ChecksumFile), "lists the archives")
	return nil
}

func main() {
	var commands struct {
		Flags    flags           `embed:""`
		Image    imageCommand    `cmd:"" help:"Write the image for this machine's processor to a file."`
		Push     pushCommand     `cmd:"" help:"Push the image to a registry."`
		Archives archivesCommand `cmd:"" help:"Write the release archives and their checksums."`
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	command := kong.Parse(&commands, kong.BindFor(ctx))
	command.FatalIfErrorf(command.Run(commands.Flags))
}
