// Package tokenfile rotates the token in a file, so that no crash and no lost answer leaves its holder without a secret.
//
// Before it calls the cluster, it writes the rotation's idempotency key to a second file. A later run that finds that
// file repeats the same rotation, and is given the same secret.
package tokenfile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// PendingSuffix and the token file's path make the path of the file that describes an unfinished rotation.
const PendingSuffix = ".rotating"

// A pending is a rotation that has been begun.
type pending struct {
	ID      string        `json:"id"`
	Key     string        `json:"key"`
	Overlap wire.Duration `json:"overlap"`
}

// Rotate rotates the client's token, which is the one in a file, and saves the new secret there. It returns the token's id.
func Rotate(ctx context.Context, c *client.Client, path string, overlap time.Duration) (id string, err error) {
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	original, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	rotation, resumed, err := begin(ctx, c, path, original, overlap)
	if err != nil {
		return "", err
	}
	options := client.RotateOptions{Overlap: new(time.Duration(rotation.Overlap)), Key: rotation.Key}
	secret, err := c.RotateToken(ctx, rotation.ID, options)
	if isRefusal(err) {
		if removeErr := os.Remove(path + PendingSuffix); removeErr == nil && resumed {
			return Rotate(ctx, c, path, overlap) // The file may hold another token by now.
		}
		return "", err
	}
	if err == nil {
		err = replace(path, []byte(secret+"\n"), original)
	}
	if err != nil {
		return "", fmt.Errorf("%w\nRun the same command again to finish the rotation", err)
	}
	if resumed && time.Duration(rotation.Overlap) > overlap {
		// The caller wants the old secrets to end sooner than the unfinished rotation made them.
		if err := os.Remove(path + PendingSuffix); err != nil {
			return "", err
		}
		return Rotate(ctx, c, path, overlap)
	}
	return rotation.ID, os.Remove(path + PendingSuffix)
}

// isRefusal reports whether the cluster has said that a rotation was not made, and will not be if it is repeated.
func isRefusal(err error) bool {
	switch wire.Code(client.Code(err)) {
	case wire.CodeForbidden, wire.CodeNotFound, wire.CodeInvalidRequest:
		return true
	default:
		return false
	}
}

// begin returns the rotation that an earlier run left unfinished, or else records a new one.
func begin(
	ctx context.Context, c *client.Client, path string, original fs.FileInfo, overlap time.Duration,
) (rotation pending, resumed bool, err error) {
	content, err := os.ReadFile(path + PendingSuffix)
	if err == nil {
		if err := json.Unmarshal(content, &rotation); err != nil || rotation.ID == "" || rotation.Key == "" {
			return rotation, true, fmt.Errorf("%s does not describe a rotation; delete it", path+PendingSuffix)
		}
		return rotation, true, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return rotation, false, err
	}
	token, err := c.WhoAmI(ctx)
	if err != nil {
		return rotation, false, err
	}
	rotation = pending{ID: token.ID, Key: rand.Text(), Overlap: wire.Duration(overlap)}
	content, err = json.Marshal(rotation)
	if err != nil {
		return rotation, false, err
	}
	// Writing this file also proves that the secret can be saved, before the old one is replaced.
	return rotation, false, replace(path+PendingSuffix, content, original)
}

// replace writes a file whole or not at all, and syncs it. The file gets the owner and the permissions of another.
func replace(path string, content []byte, like fs.FileInfo) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // It is gone if the rename succeeded.
	if owner, known := like.Sys().(*syscall.Stat_t); known {
		_ = file.Chown(int(owner.Uid), int(owner.Gid)) // Only root may give a file away, and others keep it.
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(like.Mode().Perm()), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
