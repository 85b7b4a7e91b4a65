package text

import (
	"bytes"
	"fmt"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/mmap"
)

// chunkSize keeps a chunk and what is made from it in the L2 cache. Tests lower it.
var chunkSize = 128 << 10

// MaxUnbroken is the longest word, run of white space or JSON record, in bytes.
const MaxUnbroken = 256 << 20

// releaseEvery is how much of a mapped input may be resident behind the chunks in flight.
const releaseEvery = 2 << 20

// position is a place in the inputs from which reading can resume.
type position struct {
	Source int
	Offset int64 // in the decoded content
	Docs   int64 // begun so far; counted only if some are chosen
	Open   bool  // inside a document
}

// chunk is a piece of one input that a worker can tokenise alone.
type chunk struct {
	*content
	data         []byte
	copied       []byte // holds data, unless the input is mapped
	start, end   position
	skippedLines int64 // in the documents passed over just before data
	last         bool  // of its input
}

// chunker cuts the inputs into chunks, leaving out the documents that are not chosen.
type chunker struct {
	env       job.Env
	size      int // of a chunk, in bytes
	sources   sources
	framing   framing
	spellings [][]byte
	at        position
	current   *content
	mappings  []*mmap.File // closed after their last chunks, or else at the end
	spare     []byte
}

func (r *chunker) next(c *chunk) (more bool, err error) {
	if r.at.Source == len(r.sources) || r.at.Docs >= r.framing.Docs.end() && !r.at.Open {
		return false, nil
	}
	if r.current == nil {
		if r.current, err = r.sources[r.at.Source].open(r.env, r.framing, r.spellings); err != nil {
			return false, err
		}
		r.current.narrow()
		if r.current.storage = r.spare; r.current.mapping != nil {
			r.mappings = append(r.mappings, r.current.mapping)
		}
		if err := r.current.skip(r.at.Offset); err != nil {
			return false, err
		}
	}
	*c = chunk{content: r.current, copied: c.copied, start: r.at}
	if err := r.take(c); err != nil {
		return false, err
	}
	if c.mapping == nil {
		c.copied = append(c.copied[:0], c.data...)
		c.data = c.copied
	}
	if c.end = r.at; c.last {
		if c.input != nil {
			c.input.Close()
			c.input = nil
		}
		r.at, r.current, r.spare = position{Source: r.at.Source + 1, Docs: r.at.Docs}, nil, c.storage
	}
	return true, nil
}

// resumeAt returns the position after the chunk.
func (c *chunk) resumeAt() position {
	if c.last {
		return position{Source: c.end.Source + 1, Docs: c.end.Docs}
	}
	return c.end
}

// take fills c from the current input, widening the window until it can be cut.
func (r *chunker) take(c *chunk) error {
	for size := r.size; size <= MaxUnbroken; size *= 2 {
		window, last, err := c.peek(size)
		if err != nil {
			return err
		}
		n, open := len(window), false
		if !last {
			if n, open = c.cut(window); n == 0 {
				continue
			}
		}
		if r.at.Offset == 0 && c.Separator == "" && endsLinesWithCR(window) {
			return fmt.Errorf(`%s: its lines end in CR alone; give --separator '\r'`, c.name)
		}
		c.data, c.last = window[:n], last
		if len(c.Docs) > 0 && !c.wordsOnly {
			if used := r.choose(c); used < n {
				n, open, c.last = used, false, false
			}
		}
		c.ahead = c.ahead[n:]
		r.at.Offset, r.at.Open = r.at.Offset+int64(n), open
		return nil
	}
	return fmt.Errorf("%s: at byte %d, more than %s without a break between words or records; check that this is text, or try --tokens chars",
		c.name, r.at.Offset, job.Bytes(MaxUnbroken))
}

func endsLinesWithCR(window []byte) bool {
	return bytes.IndexByte(window, '\n') < 0 && bytes.IndexByte(bytes.TrimRight(window, "\r"), '\r') >= 0
}

// choose narrows c to its first run of chosen documents, and returns how many of its bytes that uses up.
func (r *chunker) choose(c *chunk) (used int) {
	from, used := len(c.data), len(c.data)
	for doc := range c.documents(c.data, c.start.Open) {
		number := r.at.Docs
		if c.start.Open && doc.start == 0 {
			number--
		}
		if c.Docs.holds(number) {
			from = min(from, doc.start)
		} else if from < doc.start {
			used = doc.start
			break
		}
		r.at.Docs = number + 1
	}
	c.skippedLines = int64(bytes.Count(c.data[:from], []byte{'\n'}))
	c.data, c.start.Open = c.data[from:used], c.start.Open && from == 0
	return used
}

// finished gives back the part of a mapped input that lies before the end of c.
// Calls follow the order of the chunks.
func (c *chunk) finished() {
	if c.file != nil && c.last {
		c.file.Release()
	}
	if c.mapping == nil {
		return
	}
	from, to := (c.base+c.start.Offset)/releaseEvery*releaseEvery, (c.base+c.end.Offset)/releaseEvery*releaseEvery
	if c.mapping.Release(c.mapping.Data[from:to]); c.last {
		c.mapping.Close()
	}
}

func (r *chunker) close() {
	for _, mapping := range r.mappings {
		mapping.Close()
	}
}
