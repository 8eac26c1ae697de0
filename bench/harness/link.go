package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Link describes a run of `busq link`.
type Link struct {
	Binary string
	// Folder takes the remote token's file and the logs.
	Folder                  string
	LocalURLs, RemoteURLs   []string
	LocalToken, RemoteToken string
	// Flags are added to the command, and must name its patterns.
	Flags []string
}

// Start starts a process of the link. Its log is named after the process.
func (l Link) Start(process string) (*Process, error) {
	tokenFile := filepath.Join(l.Folder, process+".token")
	if err := os.WriteFile(tokenFile, []byte(l.RemoteToken), 0o600); err != nil {
		return nil, err
	}
	arguments := []string{"link", "site", "--remote", strings.Join(l.RemoteURLs, ","), "--remote-token-file", tokenFile}
	command := exec.Command(l.Binary, append(arguments, l.Flags...)...)
	command.Env = []string{"BUSQ_URL=" + strings.Join(l.LocalURLs, ","), "BUSQ_TOKEN=" + l.LocalToken}
	return Launch(command, filepath.Join(l.Folder, process+".log"))
}
