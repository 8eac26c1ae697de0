package server

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// AdminTokenFile is where, in its data folder, a lone node that was given no
// admin token keeps the one that it made.
const AdminTokenFile = "admin-token"

const minSecretCharacters = 32

func (c *Config) checkSecrets() error {
	if strings.TrimSpace(c.Peers) != "" && (len(c.AdminTokens) == 0 || len(c.ClusterSecrets) == 0) {
		return errors.New("--peers needs BUSQ_ADMIN_TOKEN and BUSQ_CLUSTER_SECRET, the same on every node; " +
			"make each with: openssl rand -hex 32")
	}
	return cmp.Or(checkLengths("BUSQ_ADMIN_TOKEN", c.AdminTokens), checkLengths("BUSQ_CLUSTER_SECRET", c.ClusterSecrets),
		checkLengths("BUSQ_SQS_SECRET", c.SQSSecrets))
}

func checkLengths(source string, secrets []string) error {
	for _, secret := range secrets {
		if len(secret) < minSecretCharacters {
			return fmt.Errorf("%s holds a secret of %d characters, and needs at least %d; make one with: openssl rand -hex 32",
				source, len(secret), minSecretCharacters)
		}
	}
	return nil
}

// ownAdminToken reads a lone node's admin token, and makes it if there is none.
func (c *Config) ownAdminToken() (string, error) {
	path := filepath.Join(c.Data, AdminTokenFile)
	stored, err := os.ReadFile(path)
	token := strings.TrimSpace(string(stored))
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("reading the admin token: %w", err)
	case token != "":
		return token, checkLengths(path, []string{token})
	}
	token = strings.ToLower(rand.Text() + rand.Text())
	if err := writeSecret(path, token+"\n"); err != nil {
		return "", fmt.Errorf("writing the admin token: %w", err)
	}
	c.Logger.Info("made an admin token", "file", path)
	return token, nil
}

// writeSecret makes a file that only its owner can read, whole or not at all.
func writeSecret(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
