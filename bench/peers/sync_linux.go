package main

import (
	"os"
	"syscall"
)

// syncData leaves out the file's times, as a write-ahead log does.
func syncData(file *os.File) error { return syscall.Fdatasync(int(file.Fd())) }
