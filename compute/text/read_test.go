package text

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/internal/testkit"
)

// files stores each content in dir, and returns the paths.
func files(t rapid.TB, dir string, contents ...string) (paths []string) {
	for i, content := range contents {
		paths = append(paths, filepath.Join(dir, fmt.Sprint("in", i)))
		if err := os.WriteFile(paths[i], []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

func withChunkSize(size int) (restore func()) {
	old := chunkSize
	chunkSize = size
	return func() { chunkSize = old }
}

// spelt reads the files, and spells the stream with | for </s>.
func spelt(env job.Env, options Options, paths ...string) (string, error) {
	s, err := Load(context.Background(), env, paths, options)
	if err != nil {
		return "", err
	}
	defer s.Close()
	words, next := []string{}, FirstWord
	for _, id := range s.IDs {
		if id > next && options.Limits.List == "" {
			return "", fmt.Errorf("id %d appears before %d", id, next)
		}
		next = max(next, id+1)
		words = append(words, strings.Replace(s.Vocabulary.Word(id), "</s>", "|", 1))
	}
	return strings.Join(words, " "), nil
}

func TestReadingText(t *testing.T) {
	dir := t.TempDir()
	side := files(t, t.TempDir(), "a\r\nq\r\n", "<eps> 0\nb 1\n#0 2\n", "x\t0\ny z\t-1\nw\n", `{"x": 0, "w": 2, "y\n": 1}`)
	for _, c := range []struct {
		name, input, want string
		options           Options
	}{
		{"blank lines are sequences", "a b\n\nc\n", "a b | | c |", Options{}},
		{"no final newline", "a b", "a b |", Options{}},
		{"CRLF and a byte-order mark", "\ufeffa b\r\nc\r\n", "a b | c |", Options{}},
		{"UTF-16 with its mark", "\xff\xfea\x00 \x00\xe9\x00", "a é |", Options{}},
		{"all ASCII white space and NUL", "a\vb\fc\x00d\te\x01f", "a b c d e\x01f |", Options{}},
		{"markers", "<s> a <unk> <s> b </s>\n", "a <unk> b |", Options{}},
		{"words keep marks", "हिन्दी, don't a_1 <unk>", "हिन्दी don t a_1 <unk> |", Options{Settings: Settings{Tokens: Words}}},
		{"letters", "Don't 42 É\u00a0x", "dont é x |", Options{Settings: Settings{Tokens: Letters, Lowercase: true}}},
		{"chars", "a 文\r\n", "a <space> 文 |", Options{Settings: Settings{Tokens: Chars}}},
		{"pattern", "Don't, go!", "don't go |", Options{Settings: Settings{Pattern: `[\pL']+`, Lowercase: true}}},
		{"true Latin-1", "\xe2\x80\x9cA", "â a |", Options{Settings{Tokens: Words, Lowercase: true}, Format{Encoding: "latin1"}, Limits{}, nil}},
		{"replacement", "a\xffb", "a\ufffdb |", Options{Format: Format{ReplaceInvalid: true}}},
		{"separator", "a\nb\n#\nc\n#\n", "a b | c |", Options{Format: Format{Separator: "#"}}},
		{"paragraphs with CRLF", "a\r\nb\r\n\r\n\r\nc", "a b | c |", Options{Format: Format{Separator: "\n\n"}}},
		{"sentences", "a\n\nb\n#\nc", "a | b | c |", Options{Settings{Sentences: true}, Format{Separator: "#"}, Limits{}, nil}},
		{"stream", "a\nb\n", "a b", Options{Settings: Settings{Stream: true}}},
		{"docs", "a\nb\nc\nd\n", "b | d |", Options{Format: Format{Docs: Ranges{{1, 2}, {3, 4}}}}},
		{"JSON lines", `{"a.b": "x\ny \u00e9"}` + "\n\n", "x y é |", Options{Format: Format{JSONL: "a.b"}}},
		{"min count", "a b a c c", "a <unk> a c c |", Options{Limits: Limits{MinCount: 2}}},
		{"max vocab", "a b c c d", "a <unk> c c <unk> |", Options{Limits: Limits{MaxVocab: 2}}},
		{"word list", "a b", "a <unk> |", Options{Limits: Limits{List: side[0]}}},
		{"Kaldi symbols", "a b 1 #0", "<unk> b <unk> <unk> |", Options{Limits: Limits{List: side[1]}}},
		{"raw ids", "\x07\x00\x09\x00\x00\x01", "7 | 256 |", Options{Format: Format{IDs: IDFormat{Type: "uint16", End: 9, HasEnd: true}}}},
		{"spelt ids", "\x01\x00\x00\x00\x02\x00\x00\x00", "y<0x20>z w |", Options{Format: Format{IDs: IDFormat{Type: "uint32", Spellings: side[2]}}}},
		{"npy ids", npyOf("<u2", "\x01\x00\x00\x00"), "y<0x0A> x |", Options{Format: Format{IDs: IDFormat{Type: "npy", Spellings: side[3]}}}},
	} {
		if got, err := spelt(job.Env{}, c.options, files(t, dir, c.input)...); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func npyOf(dtype, data string) string {
	header := "{'descr': '" + dtype + "', 'fortran_order': False, 'shape': (2,), }  \n"
	return "\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header + data
}

func TestBadTextNamesThePlace(t *testing.T) {
	defer withChunkSize(16)()
	dir, lines := t.TempDir(), strings.Repeat("1 fine line\n", 40)
	for _, c := range []struct {
		input, want string
		format      Format
	}{
		{lines + "bad \xe9\n", "in0: line 41: bytes that do not decode; name the file's encoding with --encoding", Format{}},
		{lines + "bad \xe9\n", "in0: line 41: ", Format{Docs: Ranges{{3, 5}, {38, 41}}}},
		{"a\n\x81\n", "in0: line 2: bytes that do not decode", Format{Encoding: "shift_jis"}},
		{lines + "x y\n", `line 41: "x" is not a count`, Format{Repeats: true}},
		{"{\"t\": \"a\"}\n{\"t\": 1}\n", `line 2: the field "t" is not a string`, Format{JSONL: "t"}},
		{"{\"t\": \"a\"", "line 1: not valid JSON", Format{JSONL: "t"}},
		{"", "in0: no words found", Format{}},
		{"\n \n", "in0: no words found", Format{}},
		{"a\rb\rc", "end in CR alone", Format{}},
		{"\n\\data\\\nngram 1=3\n", "in0 is an ARPA model", Format{}},
		{"\x01\x00\x02", "cut short after 1 ids", Format{IDs: IDFormat{Type: "uint16"}}},
		{npyOf("<u2", "\x01\x00"), "cut short after 1 ids", Format{IDs: IDFormat{Type: "npy"}}},
		{npyOf("<f4", ""), `holds "<f4", not ids`, Format{IDs: IDFormat{Type: "npy"}}},
		{npyOf("<u2", ""), "add --ids npy", Format{}},
	} {
		if _, err := spelt(job.Env{}, Options{Format: c.format}, files(t, dir, c.input)...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// slowSpelt is the obvious twin of spelt.
func slowSpelt(options Options, contents ...string) string {
	var docs []string
	for _, content := range contents {
		if sep := options.Format.Separator; sep != "" {
			pattern := strings.ReplaceAll(regexp.QuoteMeta(sep[1:]), "\n", "\r?\n")
			docs = append(docs, slices.DeleteFunc(regexp.MustCompile(sep[:1]+pattern).Split(content, -1), func(d string) bool { return isBlank([]byte(d)) })...)
		} else {
			docs = slices.AppendSeq(docs, strings.Lines(content))
		}
	}
	var words []string
	for i, doc := range docs {
		sequences := []string{strings.Trim(doc, "\r\n")}
		if options.Settings.Sentences && options.Format.Separator != "" {
			sequences = slices.DeleteFunc(strings.Split(sequences[0], "\n"), func(s string) bool { return isBlank([]byte(s)) })
		}
		for _, sequence := range sequences {
			if options.Format.Docs.holds(int64(i)) {
				if words = append(words, slowTokens(options.Settings.Tokens, sequence)...); !options.Settings.Stream {
					words = append(words, "|")
				}
			}
		}
	}
	return strings.Join(words, " ")
}

func slowTokens(kind Tokens, sequence string) (tokens []string) {
	switch kind {
	case Words:
		return strings.FieldsFunc(sequence, func(r rune) bool { return !unicode.IsLetter(r) })
	case Chars:
		for _, r := range strings.ReplaceAll(strings.TrimRight(sequence, "\r"), "\r\n", "\n") {
			if tokens = append(tokens, string(r)); unicode.IsSpace(r) {
				tokens[len(tokens)-1] = Space
			}
		}
		return tokens
	}
	return strings.Fields(sequence)
}

func TestChunksAndThreadsNeverChangeTheStream(t *testing.T) {
	dir := t.TempDir()
	piece := rapid.SampledFrom([]string{"a", "bé", "sixteen-byte-wrd", "文", "#", "# ", " ", " ", "\n", "\r\n", "\t"})
	content := rapid.Map(rapid.SliceOfN(piece, 0, 80), func(p []string) string { return "w " + strings.Join(p, "") })
	rapid.Check(t, func(t *rapid.T) {
		options := Options{
			Settings: Settings{Tokens: rapid.SampledFrom([]Tokens{Whitespace, Words, Chars}).Draw(t, "tokens"), Stream: rapid.Bool().Draw(t, "stream"), Sentences: rapid.Bool().Draw(t, "sentences")},
			Format: Format{
				Separator: rapid.SampledFrom([]string{"", "##", "\n\n", "# #"}).Draw(t, "separator"),
				Docs:      rapid.SampledFrom([]Ranges{nil, {{0, 2}}, {{0, 1}, {2, 4}, {5, unbounded}}}).Draw(t, "docs"),
			},
		}
		contents := rapid.SliceOfN(content, 1, 3).Draw(t, "contents")
		defer withChunkSize(rapid.IntRange(1, 100).Draw(t, "chunk"))()
		got, err := spelt(job.Env{Threads: rapid.IntRange(1, 5).Draw(t, "threads")}, options, files(t, dir, contents...)...)
		if diff := cmp.Diff(slowSpelt(options, contents...), got); diff != "" || err != nil {
			t.Fatal(err, diff)
		}
	})
}

func TestManyWordsGetIDsByFirstAppearance(t *testing.T) {
	defer withChunkSize(512)()
	var words []string
	for i := range 60_000 {
		words = append(words, strings.Repeat("x", i%23)+fmt.Sprint(i*i%30_011))
	}
	want := strings.Join(words, " ")
	if got, err := spelt(job.Env{Threads: 8}, Options{}, files(t, t.TempDir(), want)...); got != want+" |" || err != nil {
		t.Errorf("the stream differs from the text: %v", err)
	}
}

func TestAVocabularyThatOutgrowsMemoryIsRefused(t *testing.T) {
	var text strings.Builder
	for i := range 100_000 {
		fmt.Fprintln(&text, i)
	}
	_, err := spelt(job.Env{Memory: job.ProcessOverhead + 1<<20}, Options{}, files(t, t.TempDir(), text.String())...)
	if err == nil || !strings.Contains(err.Error(), "raise --memory") {
		t.Errorf("got %v", err)
	}
}

func TestTokenFilesReadAsTheirText(t *testing.T) {
	ctx, dir := context.Background(), t.TempDir()
	texts, tok := files(t, dir, "B a\n\nc\n", "c D\n"), filepath.Join(dir, "a.tok")
	summary, err := TokenizeFile(ctx, job.Env{}, texts[:1], tok, Options{Settings: Settings{Lowercase: true}})
	if want := (Summary{Tokens: 3, Sequences: 3, Vocabulary: 3}); err != nil || summary != want {
		t.Fatalf("got %v, %v", summary, err)
	}
	for want, paths := range map[string][]string{"b a | | c |": {tok}, "c d | b a | | c |": {texts[1], tok}} {
		if got, err := spelt(job.Env{}, Options{}, paths...); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	if _, err := spelt(job.Env{}, Options{Settings: Settings{Tokens: Chars}}, tok); err == nil || !strings.Contains(err.Error(), "--tokens whitespace --lowercase") {
		t.Errorf("other options: got %v", err)
	}
}

func TestTokenisingResumesAfterEachFailedWrite(t *testing.T) {
	defer withChunkSize(64)()
	paths := files(t, t.TempDir(), testkit.Zipf(1, 100, 50), "\ufeff"+strings.Repeat("one long line ", 20), testkit.Zipf(2, 100, 90))
	testkit.FailEachWrite(t, "out", func(env job.Env, output string) error {
		_, err := TokenizeFile(context.Background(), env, paths, output, Options{Format: Format{Docs: Ranges{{2, 6}, {8, unbounded}}}})
		return err
	})
}

func FuzzRead(f *testing.F) {
	f.Add("a b\n\nc <s>\n", uint8(0), uint8(3))
	f.Add("{\"t\": \"a\\nb\"}\n", uint8(9), uint8(9))
	f.Add("  3 a b\n1\tc\n", uint8(13), uint8(40))
	f.Add(npyOf("<u2", "abcd"), uint8(16), uint8(2))
	dir := f.TempDir()
	formats := []Format{{}, {Separator: "\n-"}, {JSONL: "t"}, {Repeats: true}, {IDs: IDFormat{Type: "npy"}}, {ReplaceInvalid: true}}
	f.Fuzz(func(t *testing.T, content string, mode, size uint8) {
		options := Options{Settings: Settings{Tokens: []Tokens{Whitespace, Words, Letters, Chars}[mode%4]}, Format: formats[int(mode/4)%len(formats)]}
		paths := files(t, dir, content)
		whole, errWhole := spelt(job.Env{}, options, paths...)
		if strings.Contains(fmt.Sprint(errWhole), "internal error") {
			t.Fatal(errWhole)
		}
		defer withChunkSize(int(size) + 1)()
		if cut, err := spelt(job.Env{}, options, paths...); errWhole == nil && err == nil && cut != whole {
			t.Errorf("whole %q, in chunks %q", whole, cut)
		}
	})
}
