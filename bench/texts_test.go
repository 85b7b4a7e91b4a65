package bench

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/markern/markern/internal/testkit"
)

// prose returns lines that repeat themselves as a language does: words follow Zipf's law, and about
// half the text is phrases of up to six words that came earlier. Each seed starts afresh from the same words.
func prose(seed uint64, tokens int, words uint64, spell func(text []byte, rank uint64) []byte) (text []byte) {
	random := rand.New(rand.NewPCG(seed, 0))
	zipf, ranks := rand.NewZipf(random, 1.15, 2, words-1), make([]uint32, 0, tokens+6)
	for len(ranks) < tokens {
		if n := 2 + random.IntN(5); len(ranks) > n && random.IntN(5) == 0 {
			from := random.IntN(len(ranks) - n)
			ranks = append(ranks, ranks[from:from+n]...)
		} else {
			ranks = append(ranks, uint32(zipf.Uint64()))
		}
	}
	for _, rank := range ranks[:tokens] {
		if text = append(spell(text, uint64(rank)), ' '); random.IntN(18) == 0 {
			text[len(text)-1] = '\n'
		}
	}
	text[len(text)-1] = '\n'
	return text
}

// cyrillic spells a word in syllables, so that rare words are long, and half of them pass 16 bytes.
func cyrillic(text []byte, rank uint64) []byte {
	consonants, vowels := []rune("бвгджзклмнпрстхч"), []rune("аеиоуыя")
	for ending := []string{"", "й", "ми", "ться", "ского"}[rank%5]; ; rank /= 112 {
		if text = fmt.Appendf(text, "%c%c", consonants[rank%16], vowels[rank/16%7]); rank < 112 {
			return append(text, ending...)
		}
	}
}

func han(text []byte, rank uint64) []byte { return append(text, string(rune(0x4e00+rank))...) }

// written returns the path of a file that is made the first time.
func written(b *testing.B, name string, content func() []byte) string {
	return once(b, name, func(path string) { testkit.Must(b, os.WriteFile(path, content(), 0o600)) })
}

// russian returns a text of so many words. Seed 1 is for training.
func russian(b *testing.B, seed uint64, tokens int) string {
	return written(b, fmt.Sprintf("russian-%d-%d.txt", seed, tokens), func() []byte { return prose(seed, tokens, 3_000_000, cyrillic) })
}

// spacedChinese returns so many characters, with spaces between them for the peers.
func spacedChinese(b *testing.B, tokens int) string {
	return written(b, fmt.Sprintf("spaced-%d.txt", tokens), func() []byte { return prose(1, tokens, 7000, han) })
}

func chinese(b *testing.B, tokens int) string {
	return replaced(b, spacedChinese(b, tokens), "chinese", " ", "")
}

func oneLine(b *testing.B, tokens int) string {
	return replaced(b, russian(b, 1, tokens), "line", "\n", " ")
}

func replaced(b *testing.B, path, name, old, with string) string {
	return written(b, name+"-"+filepath.Base(path), func() []byte {
		return bytes.ReplaceAll(testkit.Content(b, path), []byte(old), []byte(with))
	})
}

// manyFiles returns the Russian text cut into files of 20 lines.
func manyFiles(b *testing.B, tokens int) []string {
	folder := once(b, fmt.Sprint("files-", tokens), func(folder string) {
		testkit.Must(b, os.Mkdir(folder, 0o700))
		lines := strings.SplitAfter(string(testkit.Content(b, russian(b, 1, tokens))), "\n")
		for i := 0; i < len(lines); i += 20 {
			testkit.File(b, folder, fmt.Sprintf("%08d", i), strings.Join(lines[i:min(i+20, len(lines))], ""))
		}
	})
	paths, err := filepath.Glob(filepath.Join(folder, "*"))
	testkit.Must(b, err)
	return paths
}

// compressed returns a copy of a file as gzip, zstd, xz or bzip2 writes it, or skips.
func compressed(b *testing.B, tool, path string) string {
	return written(b, filepath.Base(path)+"."+tool, func() []byte { return run(b, reading(b, path, exec.Command(peer(b, tool), "-3"))).output })
}

// piping feeds files to cmd through a pipe, which it can neither map nor read twice.
func piping(b *testing.B, cmd *exec.Cmd, paths ...string) *exec.Cmd {
	cat := exec.Command("cat", paths...)
	pipe, err := cat.StdoutPipe()
	testkit.Must(b, err)
	testkit.Must(b, cat.Start())
	b.Cleanup(func() { testkit.Must(b, cat.Wait()) })
	cmd.Stdin = pipe
	return cmd
}

// discarding throws away what cmd prints, as it comes.
func discarding(cmd *exec.Cmd) *exec.Cmd {
	cmd.Stdout = io.Discard
	return cmd
}
