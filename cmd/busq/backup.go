package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/progress"
)

func (a *app) backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a consistent archive of a running cluster",
		Long: `Save a consistent archive of a running cluster, for 'busq restore'. The file
appears only once it is whole, and only its owner may read it. With - the archive
goes to standard output.`,
		Example: `  busq backup monday.backup
  busq backup - | ssh vault 'cat > busq.backup'`,
		Args: argumentCount(1, 1),
	}
	consent := a.consentFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		path := arguments[0]
		if path == "-" {
			if isTerminal(os.Stdout) {
				return failure.Usage("an archive is not for a terminal; name a file, or redirect the output")
			}
			return download(ctx, c, os.Stdout)
		}
		if info, err := os.Stat(path); err == nil {
			if !info.Mode().IsRegular() {
				return failure.Usage("%s is not a plain file; name one, or - for standard output", path)
			}
			if err := consent.ask("replace %s", path); err != nil {
				return err
			}
		}
		size, err := saveBackup(ctx, c, path)
		if err != nil {
			return err
		}
		return a.done(map[string]any{"file": path, "bytes": size}, "Saved %s to %s.", humanize.IBytes(uint64(size)), path)
	})
	return command
}

func download(ctx context.Context, c *client.Client, archive io.Writer) error {
	bar := progress.Bytes("saving", progress.Unknown)
	defer bar.Finish()
	return c.Backup(ctx, io.MultiWriter(archive, bar))
}

// saveBackup downloads an archive and returns its size. It replaces a file at path only once the archive is on disk.
func saveBackup(ctx context.Context, c *client.Client, path string) (int64, error) {
	ctx, stop := interruptible(ctx)
	defer stop()
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return 0, failure.Usage("%v", err)
	}
	defer folder.Close()
	partial, err := os.CreateTemp(folder.Name(), filepath.Base(path)+".partial-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	if err := download(ctx, c, partial); err != nil {
		return 0, err
	}
	size, err := partial.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, partial.Sync()); err != nil {
		return 0, err
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return 0, err
	}
	return size, folder.Sync()
}
