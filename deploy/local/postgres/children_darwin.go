package postgres

import "golang.org/x/sys/unix"

// zombie is SZOMB in <sys/proc.h>.
const zombie = 5

// liveChildren lists the children of a process, leaving out zombies.
func liveChildren(parent int) ([]int, error) {
	processes, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	var children []int
	for _, process := range processes {
		if int(process.Eproc.Ppid) == parent && process.Proc.P_stat != zombie {
			children = append(children, int(process.Proc.P_pid))
		}
	}
	return children, nil
}
