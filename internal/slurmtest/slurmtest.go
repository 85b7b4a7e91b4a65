// Package slurmtest runs a test beside a real Slurm of two nodes, in a network namespace of its own.
package slurmtest

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/markern/markern/internal/testkit"
)

const (
	insideVariable   = "MARKERN_TEST_NAMESPACE"
	requiredVariable = "MARKERN_TEST_SLURM" // if it is set, a missing Slurm fails the test
)

const configuration = `ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=DIR/munge.sock
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
SlurmdParameters=config_overrides
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
MailProg=/bin/true
StateSaveLocation=DIR/state
SlurmdSpoolDir=DIR/spool-%n
TmpFS=DIR/spool-%n
SlurmctldPidFile=DIR/ctld.pid
SlurmdPidFile=DIR/%n.pid
NodeName=n[1-2] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[17001-17002] CPUs=2 RealMemory=4096
PartitionName=p Nodes=ALL Default=YES
`

// Run calls test with Slurm's commands ready to use. For that it runs the calling test again,
// as a process in new namespaces, whose end takes all that it started along.
func Run(t *testing.T, test func()) {
	t.Helper()
	if os.Getenv(insideVariable) != "" {
		start(t)
		test()
		return
	}
	skip := t.Skipf
	if os.Getenv(requiredVariable) != "" {
		skip = t.Fatalf
	}
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
	for _, program := range []string{"slurmctld", "slurmd", "sbatch", "munged", "unshare", "ip"} {
		if _, err := exec.LookPath(program); err != nil {
			skip("needs Slurm, munge and iproute2: %s is missing", program)
		}
	}
	isolated := []string{"--net", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if os.Geteuid() != 0 || exec.Command("unshare", append(isolated, "true")...).Run() != nil {
		skip("needs root, to give Slurm a network namespace")
	}
	cmd := exec.Command("unshare", append(isolated, os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=4m")...)
	cmd.Env = append(os.Environ(), insideVariable+"=1")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// Command runs a program that must succeed, and returns all that it printed.
func Command(t *testing.T, words ...string) string {
	t.Helper()
	output, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", words, err, output)
	}
	return string(output)
}

// Await returns once ready is true, which it must be within half a minute.
func Await(t *testing.T, what string, ready func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !ready(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			queue, _ := exec.Command("squeue", "--states=all").CombinedOutput() // only for the message
			t.Fatalf("still waiting for %s; the queue has\n%s", what, queue)
		}
	}
}

func start(t *testing.T) {
	dir, err := os.MkdirTemp("", "slurm") // short, since it holds a socket
	testkit.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	in := func(name string) string { return filepath.Join(dir, name) }
	for _, name := range []string{"state", "spool-n1", "spool-n2"} {
		testkit.Must(t, os.Mkdir(in(name), 0o700))
	}
	t.Setenv("SLURM_CONF", testkit.File(t, dir, "slurm.conf", strings.ReplaceAll(configuration, "DIR", dir)))
	Command(t, "ip", "link", "set", "lo", "up")
	Command(t, "ip", "addr", "add", "127.0.0.2/8", "dev", "lo") // name look-up needs an address besides the usual one
	daemon := func(words ...string) {
		cmd := exec.Command(words[0], words[1:]...)
		testkit.Must(t, cmd.Start())
		t.Cleanup(func() {
			_ = cmd.Process.Signal(syscall.SIGKILL) // it may have ended, and then the test has failed already
			_ = cmd.Wait()
		})
	}
	key := testkit.File(t, dir, "munge.key", fmt.Sprint(rand.Text(), rand.Text()))
	daemon("munged", "--foreground", "--force", "--key-file="+key, "--socket="+in("munge.sock"), "--pid-file="+in("munge.pid"), "--seed-file="+in("munge.seed"))
	Await(t, "munge", func() bool { _, err := os.Stat(in("munge.sock")); return err == nil })
	daemon("slurmctld", "-D", "-c")
	daemon("slurmd", "-D", "-N", "n1")
	daemon("slurmd", "-D", "-N", "n2")
	Await(t, "two idle nodes", func() bool {
		states, _ := exec.Command("sinfo", "--noheader", "--Node", "--format=%t").Output() // it fails until the controller is up
		return string(states) == "idle\nidle\n"
	})
}
