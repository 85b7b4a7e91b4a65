package arpa

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
)

// chunkSize is how much text a worker takes at a time. Tests lower it.
var chunkSize = 256 << 10

const (
	maxLine     = 2 * text.MaxUnbroken
	maxPreamble = 1000 // lines
)

// Reader reads an ARPA file in the dialects of KenLM, SRILM and IRSTLM: any text before
// \data\, any white space between fields, CRLF, blank lines anywhere, and backoffs left out.
type Reader struct {
	// Counts is the rows of each order that the header promises.
	Counts []int64

	in            *job.Input
	buffer, ahead []byte
	ended         bool
	line          int64 // the last that was finished
	order         int   // the last that was read
}

var (
	countLine   = regexp.MustCompile(`^ngram\s+(\d{1,9})\s*=\s*(\d{1,18})$`)
	sectionLine = regexp.MustCompile(`^\\(\d{1,9})-grams:$`)
	irstlmStart = regexp.MustCompile(`^\s*(iARPA|qARPA|Qblmt|blmt)`)
)

// Plausible tells whether a file that starts with head may be ARPA, or is a model that NewReader can name a remedy for.
func Plausible(head []byte) bool {
	return bytes.Contains(head, []byte(`\data\`)) || irstlmStart.Match(head) || text.IsKenLMBinary(head)
}

// NewReader reads the header.
func NewReader(in *job.Input) (*Reader, error) {
	switch {
	case text.IsKenLMBinary(in.Head):
		return nil, fmt.Errorf("%s is a KenLM binary model, which only KenLM reads; give the ARPA file that it was built from, or train again with `ngramd train`", in.Name)
	case irstlmStart.Match(in.Head):
		return nil, fmt.Errorf("%s is in one of IRSTLM's own formats; turn it into ARPA with `compile-lm --text=yes`", in.Name)
	}
	r := &Reader{in: in}
	for line := ""; line != `\data\`; {
		var err error
		if line, err = r.nextLine(); errors.Unwrap(err) != nil { // the input's own
			return nil, err
		} else if err != nil || r.line > maxPreamble {
			return nil, fmt.Errorf(`%s: no line \data\ starts a model; give an ARPA file, with LF or CRLF line ends`, in.Name)
		}
	}
	for {
		line, err := r.nextLine()
		if err != nil {
			return nil, err
		}
		match := countLine.FindStringSubmatch(line)
		if len(r.Counts) > 0 && isSection(line, 1) {
			return r, nil
		} else if match == nil || match[1] != strconv.Itoa(len(r.Counts)+1) {
			return nil, r.errorAt(r.line, fmt.Sprintf(`expected "ngram %d=ROWS" or \1-grams:`, len(r.Counts)+1))
		}
		rows, _ := strconv.ParseInt(match[2], 10, 64) // 18 digits fit
		if r.Counts = append(r.Counts, rows); len(r.Counts) > ngram.MaxOrder {
			return nil, r.errorAt(r.line, fmt.Sprintf("orders above %d are not supported", ngram.MaxOrder))
		}
		if in.Size >= 0 && rows > in.Size/int64(2*len(r.Counts)+2) {
			return nil, r.errorAt(r.line, fmt.Sprintf("%d rows cannot fit in this file, so it is cut short", rows))
		}
	}
}

func isSection(line string, order int) bool {
	match := sectionLine.FindStringSubmatch(line)
	return match != nil && match[1] == strconv.Itoa(order)
}

func (r *Reader) errorAt(line int64, problem string) error {
	return fmt.Errorf("%s: line %d: %s; mend the file, or make it again", r.in.Name, line, problem)
}

// window returns whole lines from the start of what is unread: about size bytes, and nothing only at the end.
func (r *Reader) window(size int) ([]byte, error) {
	for ; size <= maxLine; size *= 2 {
		if have := len(r.ahead); have < size && !r.ended {
			r.buffer = slices.Grow(append(r.buffer[:0], r.ahead...), size+1-have)
			n, err := io.ReadFull(r.in, r.buffer[have:size])
			// The input wraps its own errors, so a bare one is only the end.
			if r.ahead, r.ended = r.buffer[:have+n], err != nil; err != nil && errors.Unwrap(err) != nil {
				return nil, err
			}
			if r.ended && len(r.ahead) > 0 && r.ahead[len(r.ahead)-1] != '\n' {
				r.ahead = append(r.ahead, '\n')
			}
		}
		if end := bytes.LastIndexByte(r.ahead[:min(size, len(r.ahead))], '\n'); end >= 0 || len(r.ahead) == 0 {
			return r.ahead[:end+1], nil
		}
	}
	return nil, r.errorAt(r.line+1, "the line is too long")
}

// nextLine returns the next line that is not blank, trimmed.
func (r *Reader) nextLine() (string, error) {
	for {
		window, err := r.window(min(chunkSize, 4096))
		if err != nil {
			return "", err
		}
		if len(window) == 0 {
			return "", r.errorAt(r.line, `the file ends before \end\, so it is cut short`)
		}
		line, _, _ := bytes.Cut(window, []byte{'\n'})
		r.ahead, r.line = r.ahead[len(line)+1:], r.line+1
		if line = bytes.Trim(line, " \t\r\ufeff"); len(line) > 0 {
			return string(line), nil
		}
	}
}

// ReadOrder reads the rows of the next order. Work gets them in parallel, a few thousand at a time,
// with numbers as in job.Pipeline below Env.Workers and its Slots. Finish then gets them in order.
// Either may return a RowError.
func (r *Reader) ReadOrder(ctx context.Context, env job.Env, phase *job.Phase, work func(worker, slot int, rows *Rows) error, finish func(slot int, rows *Rows) error) error {
	r.order++
	env = env.ForItems(int(r.Counts[r.order-1]) / (chunkSize/64 + 1))
	chunks, left, more := make([]Rows, job.Slots(env.Workers())), r.Counts[r.order-1], true
	err := job.Pipeline{
		Workers: env.Workers(),
		Next: func(slot int) (bool, error) {
			if !more {
				return false, nil
			}
			window, err := r.window(chunkSize)
			end := sectionEnd(window)
			chunks[slot].Buffer, r.ahead, more = append(chunks[slot].Buffer[:0], window[:end]...), r.ahead[end:], end == len(window)
			return end > 0, err
		},
		Work: func(worker, slot int) error {
			rows := &chunks[slot]
			if rows.err = rows.parse(r.order); rows.err == nil && work != nil {
				rows.err = work(worker, slot, rows)
			}
			return nil
		},
		Finish: func(slot int) error {
			rows := &chunks[slot]
			if left -= int64(rows.Len()); rows.err == nil && left < 0 {
				rows.err = RowError{rows.Len() + int(left), fmt.Sprintf("the header promises only %d rows of order %d", r.Counts[r.order-1], r.order)}
			} else if rows.err == nil {
				rows.err = finish(slot, rows)
			}
			if bad := (RowError{}); errors.As(rows.err, &bad) {
				return r.errorAt(r.line+1+int64(bytes.Count(rows.Buffer[:rows.starts[bad.Row]], []byte{'\n'})), bad.Problem)
			}
			r.line += rows.lines
			phase.Add(int64(rows.Len()))
			return rows.err
		},
	}.Run(ctx)
	if err != nil {
		return err
	}
	return r.endOrder(left)
}

// sectionEnd returns the start of the first line that begins with a backslash, or else the end.
func sectionEnd(lines []byte) int {
	for at := 0; ; at++ {
		i := bytes.IndexByte(lines[at:], '\\')
		if i < 0 {
			return len(lines)
		}
		at += i
		if before := bytes.TrimRight(lines[:at], " \t"); len(before) == 0 || before[len(before)-1] == '\n' {
			return len(before)
		}
	}
}

func (r *Reader) endOrder(missing int64) error {
	line, err := r.nextLine()
	switch last := r.order == len(r.Counts); {
	case err != nil:
		return err
	case missing > 0:
		return r.errorAt(r.line, fmt.Sprintf("order %d has %d rows fewer than the header promises", r.order, missing))
	case last && line != `\end\`:
		return r.errorAt(r.line, `expected \end\`)
	case !last && !isSection(line, r.order+1):
		return r.errorAt(r.line, fmt.Sprintf(`expected \%d-grams:`, r.order+1))
	case last: // a compressed file has its checksum at the very end
		_, err = io.Copy(io.Discard, r.in)
	}
	return err
}
