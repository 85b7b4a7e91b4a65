package text

import "os"

// Share is one of Of stretches of the inputs, about equal in bytes, which together hold each document once.
// Only plain UTF-8 text is divided within a file. The zero value is all of them.
type Share struct{ Index, Of int }

// choose returns the sources that the share has a part of, with the bytes of each, before those are moved to the ends of documents.
func (s Share) choose(paths []string) (chosen sources) {
	var total int64
	for _, path := range paths {
		in := &source{path: path, to: unbounded}
		if info, err := os.Stat(path); err == nil && s.Of > 0 {
			in.to = info.Size()
			total += in.to
		}
		chosen = append(chosen, in)
	}
	if s.Of == 0 {
		return chosen
	}
	lo, hi := total/int64(s.Of)*int64(s.Index), total/int64(s.Of)*int64(s.Index+1)
	if s.Index+1 == s.Of {
		hi = total
	}
	all := chosen
	chosen = nil
	for _, in := range all {
		size := in.to
		if in.from, in.to = max(lo, 0), min(hi, size); in.from < in.to {
			chosen = append(chosen, in)
		}
		lo, hi = lo-size, hi-size
	}
	if chosen == nil { // it still tells the settings
		return sources{{path: paths[0], from: unbounded, to: unbounded}}
	}
	return chosen
}

// narrow leaves only the share's part of the content. What cannot be divided goes to the share that has its start.
func (c *content) narrow() {
	if c.mapping != nil {
		c.base = c.documentEnd(c.from)
		c.ahead = c.mapping.Data[c.base:c.documentEnd(c.to)]
	} else if c.from > 0 {
		c.reader = nil
	}
}

// documentEnd returns the end of the first terminator from an offset on that any reading from the start finds too.
func (c *content) documentEnd(offset int64) int64 {
	data := c.mapping.Data
	if offset == 0 || offset >= int64(len(data)) {
		return min(offset, int64(len(data)))
	}
	// One that overlaps an earlier one, as in a run of dashes, may or may not count.
	for from, overlapped := max(0, int(offset)-2*len(c.Separator)), 0; ; from++ {
		at, size := c.terminator(data[from:])
		if at < 0 {
			return int64(len(data))
		}
		if from += at; from >= int(offset) && from >= overlapped {
			return int64(from + size)
		}
		overlapped = from + size
	}
}
