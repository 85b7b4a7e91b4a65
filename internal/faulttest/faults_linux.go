package faulttest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/internal/testkit"
)

type fault struct {
	name   string
	traced bool // it needs to follow the command's system calls
	strike func(scene)
}

var faults = []fault{
	{"kill", true, kill}, {"checkpoint", true, damageCheckpoint}, {"twice", true, runTwice},
	{"disk", true, fillDisk}, {"quota", false, limitFileSize}, {"device", false, fillDevice}, {"protected", false, protect},
	{"pipe", false, closePipes}, {"stream", false, cutStream},
	{"shrink", true, shrink}, {"damage", false, damage}, {"collide", false, collide},
}

func (t *trial) signalAt(stop func(call) bool, signal unix.Signal) ending {
	return t.runUntil(stop, func(pid int) { testkit.Must(t, unix.Kill(pid, signal)) })
}

func kill(s scene) {
	for _, signal := range []unix.Signal{unix.SIGKILL, unix.SIGTERM} {
		for _, moment := range s.places(len(s.calls), 1+min(1, len(s.outputs))) {
			t := s.trial("%v at call %d", signal, moment)
			if end := t.signalAt(nth(moment), signal); signal == unix.SIGTERM {
				t.survived(end, "interrupted")
			} else {
				t.unharmed(end)
			}
			t.recovers()
		}
	}
}

// damageCheckpoint kills a job that has saved a checkpoint, and damages one of the files that it left.
func damageCheckpoint(s scene) {
	saving := func(c call) bool { return c.number == unix.SYS_FSYNC && strings.HasSuffix(c.file, ".checkpoint-new") }
	first := slices.IndexFunc(s.calls, saving) + 4 // by when it has its name
	if first < 4 || first >= len(s.calls) {
		return
	}
	for k, after := range s.places(len(s.calls)-first, 3) {
		t := s.trial("killed at call %d", first+after)
		t.signalAt(nth(first+after), unix.SIGKILL)
		left, _ := filepath.Glob(t.path(outFolder, ".*.checkpoint")) // the patterns are valid
		switch k % 3 {
		case 1:
			left, _ = filepath.Glob(t.path(tempFolder, "*", "*"))
		case 2:
			left, _ = filepath.Glob(t.path(outFolder, ".*.partial"))
		}
		for _, path := range left {
			if content := string(testkit.Content(s, path)); content != "" {
				at, d := s.random.IntN(len(content)), damages[min(1, s.random.IntN(4))] // a cut is the easier to notice
				t.what += fmt.Sprintf(", %s %s at %d", filepath.Base(path), d.name, at)
				testkit.File(s, "", path, d.apply(content, at))
			}
		}
		t.recovers()
	}
}

// runTwice starts the command again while its first run writes.
func runTwice(s scene) {
	if len(s.outputs) == 0 {
		return
	}
	t := s.trial("two at once")
	t.succeeded(t.runUntil(func(c call) bool { return c.number == unix.SYS_PWRITE64 }, func(int) {
		t.refused(t.run(), exitFailed, outFolder+"/", "another job")
	}))
}

var namespaces = sync.OnceValue(func() error {
	return exec.Command("unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", os.TempDir()).Run()
})

func (s scene) needNamespaces() {
	if err := namespaces(); err != nil {
		s.Skip("needs unshare and user namespaces: ", err)
	}
}

// onSmallDisk runs a command with the folder $0 on a disk of $1 bytes, and leaves what it wrote in $0.kept.
const onSmallDisk = `size=$1; shift
mv $0 $0.before && mkdir $0 && mount -t tmpfs -o size=$size none $0 && cp -a $0.before/. $0 || exit 99
"$@"; code=$?
cp -a $0 $0.kept; rm -r $0.before; exit $code`

func fillDisk(s scene) {
	s.needNamespaces()
	for _, folder := range []string{outFolder, tempFolder} {
		if !slices.ContainsFunc(s.calls, func(c call) bool { return c.number == unix.SYS_PWRITE64 && strings.HasPrefix(c.file, folder) }) {
			continue
		}
		for _, spare := range append(s.places(6, 1), -1) {
			t, pages := s.trial("%d pages free in %s", spare+1, folder), spare+2
			if testkit.File(s, t.path(folder), "filler", earlier); folder == outFolder {
				pages += len(s.outputs)
			}
			t.wrapper = []string{"unshare", "--map-root-user", "--mount", "sh", "-c", onSmallDisk, folder, fmt.Sprint(pages * os.Getpagesize())}
			end := t.run()
			testkit.Must(s, unix.Rename(t.path(folder+".kept"), t.path(folder)))
			testkit.Must(s, os.Remove(t.path(folder, "filler")))
			if spare < 0 {
				t.complained(end, exitFailed)
			}
			t.survived(end, folder, "free some space")
			t.recovers()
		}
	}
}

func limitFileSize(s scene) {
	if largest := len(s.outputs); largest > 0 {
		for _, name := range s.outputs {
			largest = max(largest, len(s.files[name]))
		}
		if largest > 512 { // below that, the limit would also cut the message
			t := s.trial("no file may grow")
			t.wrapper = []string{"sh", "-c", fmt.Sprintf(`ulimit -f %d && exec "$@" --quiet`, max(1, largest/1024)), "sh"}
			t.refused(t.run(), exitFailed, "ulimit -f")
			t.recovers()
		}
	}
}

func fillDevice(s scene) {
	if s.stdout == "" {
		return
	}
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		s.Skip("needs /dev/full: ", err)
	}
	defer full.Close()
	t := s.trial("standard output is full")
	t.stdout = full
	t.refused(t.run(), exitFailed, "no space")
}

func protect(s scene) {
	attempt := func(protected ...string) (*trial, ending) {
		t := s.trial("%v read-only", protected)
		for _, path := range protected {
			testkit.Must(s, os.Chmod(t.path(path), 0o500))
			defer os.Chmod(t.path(path), 0o700) //nolint:errcheck // only so that it can be deleted
		}
		if os.Geteuid() == 0 { // who heeds permissions only outside its own namespace
			s.needNamespaces()
			t.wrapper = []string{"unshare", "--user"}
		}
		return t, t.run()
	}
	inputs := []string{".", inFolder}
	for _, name := range s.inputs {
		inputs = append(inputs, inFolder+"/"+name)
	}
	t, end := attempt(inputs...)
	t.succeeded(end)
	if len(s.outputs) > 0 {
		t, end = attempt(outFolder)
		t.refused(end, exitFailed, outFolder+"/", "permission denied")
		name := outFolder + "/" + s.outputs[s.random.IntN(len(s.outputs))]
		t, end = attempt(name)
		t.refused(end, exitFailed, name, "permission denied")
	}
	if slices.ContainsFunc(s.calls, func(c call) bool { return strings.HasPrefix(c.file, tempFolder) }) {
		t, end = attempt(tempFolder)
		t.refused(end, exitFailed, "--temp", "permission denied")
	}
}

// closePipes takes the reader from both standard output and standard error, which must not cost the job its files.
func closePipes(s scene) {
	reader, writer, err := os.Pipe()
	testkit.Must(s, err)
	defer writer.Close()
	reader.Close()
	t := s.trial("nobody reads")
	t.stdout, t.stderr = writer, writer
	t.succeeded(t.run())
}

// cutStream gives an input through a pipe, whose compressing writer dies.
func cutStream(s scene) {
	for _, i := range s.places(len(s.inputs), 1) {
		if filepath.Ext(s.inputs[i]) == ".gz" {
			continue
		}
		t, stream := s.trial("%s from a pipe", s.inputs[i]), Gzip(s.T, s.files[s.inputs[i]], 1)
		t.respelt["<"+s.inputs[i]], t.stdin = "-", strings.NewReader(stream[:len(stream)-4])
		if end := t.run(); end.code == exitUsage { // this input must be a file
			t.refused(end, exitUsage, "standard input")
		} else {
			t.refused(end, exitFailed, "standard input", "cut short")
		}
	}
}

// shrink cuts each input at moments after it was last opened: at once, after it is mapped, and later.
func shrink(s scene) {
	for _, name := range s.inputs {
		opening, openings, opened := call{unix.SYS_FSTAT, inFolder + "/" + name}, 0, 0
		for i, c := range s.calls {
			if c == opening {
				openings, opened = openings+1, i
			}
		}
		since := s.calls[opened+1:]
		moments := append(s.places(len(since), 1), 0)
		if mapped := slices.Index(since, call{unix.SYS_MMAP, opening.file}); mapped >= 0 {
			moments = append(moments, mapped+1)
		}
		for _, moment := range moments {
			size := s.random.IntN(2) * len(s.files[name]) * 2 / 3
			t, left, later := s.trial("%s cut to %d bytes at call %d after its opening", name, size, moment), openings, nth(moment)
			open := false // the opening is over only at the next call on its file, since other threads may come between
			end := t.runUntil(func(c call) bool {
				if left > 0 && c == opening {
					left--
					return false
				}
				open = open || left == 0 && c.file == opening.file
				return open && later(c)
			}, func(int) {
				t.altered = name
				testkit.Must(s, os.Truncate(t.path(opening.file), int64(size)))
			})
			if t.survived(end, name, "shrank"); len(t.litter()) > 0 {
				t.recovers()
			}
		}
	}
}

var damages = []struct {
	name  string
	apply func(content string, at int) string
}{
	{"cut", func(content string, at int) string { return content[:at] }},
	{"flipped", func(content string, at int) string {
		return content[:at] + string([]byte{content[at] ^ 1}) + content[at+1:]
	}},
}

func damage(s scene) {
	for _, name := range s.inputs {
		content := s.files[name]
		summed := container.Is([]byte(content)) || filepath.Ext(name) == ".gz"
		if !summed && !slices.Contains([]string{".bin", ".npy"}, filepath.Ext(name)) {
			continue
		}
		for _, d := range damages {
			for _, at := range append(s.places(len(content), 1), s.places(min(len(content), 32), 1)...) {
				t := s.trial("%s %s at byte %d", name, d.name, at)
				t.alter(name, d.apply(content, at))
				if end := t.run(); summed || d.name == "cut" {
					t.survived(end, name)
				} else if end.code != 0 { // others' formats have no checksums, so a number may change unseen
					t.refused(end, exitFailed)
				}
			}
		}
	}
}

// aliases give a file another name, which ends as link does.
var aliases = []func(t *trial, path, link string) string{
	func(_ *trial, path, _ string) string { return path },
	func(t *trial, path, _ string) string { return t.dir + "/" + tempFolder + "/..//" + path },
	func(t *trial, path, link string) string { testkit.Must(t, os.Symlink(path, t.path(link))); return link },
	func(t *trial, path, link string) string {
		testkit.Must(t, os.Link(t.path(path), t.path(link)))
		return link
	},
}

// collide gives each output the place of each input, and of each other output.
func collide(s scene) {
	for k, output := range s.outputs {
		attempt := func(word, mention string, aliases []func(*trial, string, string) string) {
			for _, i := range s.places(len(aliases), 1) {
				t, path := s.trial("%s is alias %d of %s", output, i, word), folders.Replace(word)
				if i < 2 && filepath.Ext(path) != filepath.Ext(output) { // whose ending may name its format
					i = 2
				}
				t.respelt[">"+output] = aliases[i](t, path, "link-"+output)
				t.refused(t.run(), exitUsage, mention)
			}
		}
		for _, input := range s.inputs {
			attempt("<"+input, "also an input", aliases)
		}
		for _, other := range s.outputs[:k] {
			attempt(">"+other, "two of this command's outputs", aliases[:3]) // hard links each get their own result
		}
	}
}
