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

// Rotate rotates the token in the config's TokenFile, and saves the new secret there. It returns the token's id.
func Rotate(ctx context.Context, config client.Config, overlap time.Duration) (id string, err error) {
	path, err := filepath.EvalSymlinks(config.TokenFile)
	if err != nil {
		return "", err
	}
	unfinished, err := readPending(path)
	if err != nil {
		return "", err
	}
	if unfinished != nil {
		err := finish(ctx, config, path, unfinished)
		// A new rotation follows if this one was refused, since the file may hold another token by now. One also follows if
		// the caller wants the old secrets to end sooner.
		if err != nil && !isRefusal(err) || err == nil && time.Duration(unfinished.Overlap) <= overlap {
			return unfinished.ID, err
		}
	}
	rotation, err := begin(ctx, config, path, overlap)
	if err != nil {
		return "", err
	}
	return rotation.ID, finish(ctx, config, path, rotation)
}

// readPending returns the rotation that an earlier run left unfinished, or nil.
func readPending(path string) (*pending, error) {
	content, err := os.ReadFile(path + PendingSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var rotation pending
	if err := json.Unmarshal(content, &rotation); err != nil || rotation.ID == "" || rotation.Key == "" {
		return nil, fmt.Errorf("%s does not describe a rotation; delete it", path+PendingSuffix)
	}
	return &rotation, nil
}

// begin records a new rotation. That also proves that the secret can be saved, before the old one is replaced.
func begin(ctx context.Context, config client.Config, path string, overlap time.Duration) (*pending, error) {
	c, err := client.New(config)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	token, err := c.WhoAmI(ctx)
	if err != nil {
		return nil, err
	}
	rotation := &pending{ID: token.ID, Key: rand.Text(), Overlap: wire.Duration(overlap)}
	content, err := json.Marshal(rotation)
	if err != nil {
		return nil, err
	}
	return rotation, replace(path+PendingSuffix, content, path)
}

// finish makes or repeats a rotation, with the secret that is now in the file, and saves the new one.
func finish(ctx context.Context, config client.Config, path string, rotation *pending) error {
	c, err := client.New(config)
	if err != nil {
		return err
	}
	defer c.Close()
	options := client.RotateOptions{Overlap: new(time.Duration(rotation.Overlap)), Key: rotation.Key}
	secret, err := c.RotateToken(ctx, rotation.ID, options)
	if isRefusal(err) {
		_ = os.Remove(path + PendingSuffix) // If it stays, the next run meets the same refusal.
		return err
	}
	if err == nil {
		err = replace(path, []byte(secret+"\n"), path)
	}
	if err != nil {
		return fmt.Errorf("%w\nRun the same command again to finish the rotation", err)
	}
	return os.Remove(path + PendingSuffix)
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

// replace writes a file whole or not at all, and syncs it. The file gets the owner and the permissions of another.
func replace(path string, content []byte, likePath string) error {
	like, err := os.Stat(likePath)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) // It is gone if the rename succeeded.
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
