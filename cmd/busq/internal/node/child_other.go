//go:build !linux

package node

import "syscall"

// childAttributes keeps a terminal's Ctrl-C from a node's process, so that this program decides when the node stops.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
