package main

import "syscall"

// childAttributes keeps a terminal's Ctrl-C from a child, so that this program decides when it stops, and ends the
// child should this program be killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
