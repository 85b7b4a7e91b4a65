package faulttest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/markern/markern/internal/testkit"
)

// call is a system call that is about to work on a file of a trial.
type call struct {
	number uint64
	file   string // from the trial's folder
}

// descriptorAt tells which argument of a system call is its file.
var descriptorAt = map[uint64]int{
	unix.SYS_FSTAT: 0, unix.SYS_READ: 0, unix.SYS_PREAD64: 0, unix.SYS_MMAP: 4, unix.SYS_CLOSE: 0,
	unix.SYS_WRITE: 0, unix.SYS_PWRITE64: 0, unix.SYS_FTRUNCATE: 0, unix.SYS_FSYNC: 0,
}

// canTrace is false where ptrace is forbidden or older than Linux 5.3.
var canTrace = sync.OnceValue(func() bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.Command("true")
	if cmd.SysProcAttr = (&syscall.SysProcAttr{Ptrace: true}); cmd.Start() != nil {
		return false
	}
	pid := cmd.Process.Pid
	_, errStop := syscall.Wait4(pid, nil, 0, nil)
	_, errInfo := syscallInfoOf(pid)
	_, _ = cmd.Process.Kill(), cmd.Wait() // it was only a probe
	return cmp.Or(errStop, errInfo) == nil
})

// runUntil runs the command under ptrace, and holds the thread that makes the first call that stop
// picks while strike works. So a fault lands at an exact moment of even the shortest job.
func (t *trial) runUntil(stop func(call) bool, strike func(pid int)) ending {
	runtime.LockOSThread() // the tracer is a thread
	defer runtime.UnlockOSThread()
	cmd, collect := t.prepare()
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Setpgid: true}
	testkit.Must(t, cmd.Start())
	pid, struck := cmd.Process.Pid, false
	defer func() {
		_ = cmd.Process.Kill() // it has ended, unless strike failed the test
		_ = cmd.Process.Release()
	}()
	for {
		var status syscall.WaitStatus
		thread, err := syscall.Wait4(-pid, &status, unix.WALL, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if testkit.Must(t, err); !status.Stopped() {
			if thread == pid {
				return collect(status)
			}
			continue
		}
		// A request fails only for a thread that was killed meanwhile, which the next wait reports.
		signal := 0
		switch status.StopSignal() {
		case unix.SIGTRAP: // after exec or clone
			_ = unix.PtraceSetOptions(thread, unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_EXITKILL)
		case unix.SIGSTOP: // a new thread
		case unix.SIGTRAP | 0x80:
			if next, ok := t.pending(thread); ok && !struck && stop(next) {
				struck = true
				strike(pid)
			}
		default:
			signal = int(status.StopSignal())
		}
		if struck {
			_ = unix.PtraceCont(thread, signal)
		} else {
			_ = unix.PtraceSyscall(thread, signal)
		}
	}
}

// syscallInfo is Linux's ptrace_syscall_info.
type syscallInfo struct {
	op     uint8
	_      [23]byte
	number uint64
	args   [6]uint64
}

func syscallInfoOf(thread int) (info syscallInfo, err error) {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	if errno != 0 {
		err = errno
	}
	return info, err
}

// pending returns the call that a stopped thread is entering.
func (t *trial) pending(thread int) (call, bool) {
	info, err := syscallInfoOf(thread)
	at, known := descriptorAt[info.number]
	if err != nil || info.op != unix.PTRACE_SYSCALL_INFO_ENTRY || !known {
		return call{}, false
	}
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", thread, int32(info.args[at]))) // an anonymous mapping has none
	file, ours := strings.CutPrefix(path, t.dir+"/")
	return call{info.number, file}, ours && !strings.HasPrefix(file, printedFolder)
}

// nth picks the call with this index.
func nth(index int) func(call) bool {
	return func(call) bool { index--; return index == -1 }
}
