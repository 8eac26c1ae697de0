package node

import "syscall"

// childAttributes keeps a terminal's Ctrl-C from a node's process, so that this program decides when the node stops.
// The kernel kills the node if this program is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
