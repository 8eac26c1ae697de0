package process

import "golang.org/x/sys/unix"

// stateZombie is SZOMB of sys/proc.h.
const stateZombie = 5

// listProcesses asks the kernel for the running processes. It does not read their environments, so on macOS a process
// is lost to its job once it has both left the session and outlived its parent.
func listProcesses() ([]processEntry, error) {
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	var table []processEntry
	for _, process := range all {
		pid := int(process.Proc.P_pid)
		session, err := unix.Getsid(pid)
		if err != nil || pid == 0 || process.Proc.P_stat == stateZombie {
			continue
		}
		table = append(table, processEntry{
			processID: processID{pid: pid, startedAt: uint64(process.Proc.P_starttime.Nano())},
			parent:    int(process.Eproc.Ppid),
			session:   session,
		})
	}
	return table, nil
}
