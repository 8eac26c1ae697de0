//go:build !linux

package main

import "syscall"

// childAttributes keeps a terminal's Ctrl-C from a child, so that this program decides when it stops.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
