package child

import "syscall"

// The death signal is SIGTERM, which a launcher such as `uv run` can pass on to what it started.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
