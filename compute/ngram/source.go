package ngram

import (
	"slices"

	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/tiny"
)

// source is records to count, in pieces that workers pack independently.
type source interface {
	pieces() int
	// size returns how many records a piece has at most.
	size(piece int) int
	fill(piece int, p *packer) ([]uint64, error)
	// costly tells that filling takes much longer than copying the keys.
	costly() bool
	// extent returns the largest count of a record, and about the sum of all.
	extent() (maxCount uint64, total float64)
}

// packer is one worker's space for turning a piece into keys.
type packer struct {
	*layout
	keys    []uint64
	ids     []text.ID
	records Records
	columns [][]text.ID
}

func resize[T comparable](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func renameAll(ids, rename []text.ID) {
	for i := 0; rename != nil && i < len(ids); i++ {
		ids[i] = rename[ids[i]]
	}
}

// tokens is the windows of a token stream: one for each token, with its context padded by <s>.
//
// A stream without </s> gets one last window that ends in it, so that every n-gram is also
// a context. Records reads that window with a count of 0.
type tokens struct {
	*text.Stream
	// These are for a share of a corpus, which has a vocabulary of its own.
	rename []text.ID
	before []text.ID // the last tokens of the shares before, renamed
	goesOn bool      // a later share has tokens
}

// tokensPerPiece keeps a piece's keys in the L1 cache.
func tokensPerPiece() int { return tiny.Or(2048, 4) }

func (t tokens) windows() int {
	if t.Settings.Stream && len(t.IDs) > 0 && !t.goesOn {
		return len(t.IDs) + 1
	}
	return len(t.IDs)
}

func (t tokens) pieces() int { return (t.windows() + tokensPerPiece() - 1) / tokensPerPiece() }

func (t tokens) size(piece int) int { return min(tokensPerPiece(), t.windows()-piece*tokensPerPiece()) }

func (t tokens) costly() bool { return t.rename != nil }

func (t tokens) extent() (maxCount uint64, total float64) {
	t.Stretches(0, len(t.IDs), func(from, to int, times uint64) {
		maxCount, total = max(maxCount, times), total+float64(to-from)*float64(times)
	})
	return maxCount, total
}

func (t tokens) fill(piece int, p *packer) ([]uint64, error) {
	from := piece * tokensPerPiece()
	to, lead := from+t.size(piece), min(from, p.fields-1)
	// The lead is packed too and then cut off, which leaves the first context right.
	earlier := t.before[max(0, len(t.before)-(p.fields-1-lead)):]
	p.ids = append(append(p.ids[:0], earlier...), t.IDs[from-lead:min(to, len(t.IDs))]...)
	renameAll(p.ids[len(earlier):], t.rename)
	lead += len(earlier)
	if to > len(t.IDs) {
		p.ids = append(p.ids, text.End)
	}
	const releaseEvery = 1 << 19
	if from%releaseEvery == 0 && from > 0 {
		t.Release(max(0, from-2*releaseEvery), from-releaseEvery)
	}
	p.keys = resize(p.keys, len(p.ids)*p.width)
	p.packContexts()
	p.put(p.keys, p.fields-1, p.ids)
	keys := p.keys[lead*p.width:]
	if len(t.Repeats) > 0 {
		t.Stretches(from, to, func(start, end int, times uint64) {
			for i := start - from; i < end-from; i++ {
				keys[i*p.width] |= times - 1
			}
		})
	}
	return keys, nil
}

// packContexts sets each key to the context of its id. Each word of a key is a shift register,
// fed by the word above it, and set back to padding after </s>.
func (p *packer) packContexts() {
	var padding, mask [17]uint64
	for field := range p.fields - 1 {
		p.put(padding[:], field, []text.ID{text.Begin})
		p.put(mask[:], field, []text.ID{1<<p.bits - 1})
	}
	for word := p.width - 1; word >= 0; word-- {
		shiftIn(p.keys[word:], p.ids, p.width, uint(p.bits), padding[word], mask[word], word == p.width-1)
	}
}

// shiftIn runs one register over every stride of keys.
//
//go:noinline
func shiftIn(keys []uint64, ids []text.ID, stride int, bits uint, pad, keep uint64, top bool) {
	register, at := pad, 0
	for _, id := range ids {
		incoming := uint64(id)
		if keys[at] = register & keep; !top {
			incoming = keys[at+1]
		}
		register, at = simd.Select(id == text.End, pad, register>>(bits&63)|incoming<<(-bits&63)), at+stride
	}
}

// blocks is the records of a table, or those in a range of it, a block to a piece.
type blocks struct {
	*Table
	first, end int
	lo, hi     []text.ID
	rename     []text.ID // if the ids are another vocabulary's
	// arrange, if set, turns columns for each of the table's fields into columns for each of ours.
	arrange func(columns [][]text.ID, counts []uint64) ([][]text.ID, []uint64)
}

func wholeTable(t *Table) *blocks { return &blocks{Table: t, end: t.blocks()} }

func (b *blocks) pieces() int { return b.end - b.first }

func (b *blocks) size(piece int) int { return int(b.entry(b.first + piece).records()) }

func (*blocks) costly() bool { return true }

func (b *blocks) extent() (uint64, float64) { return b.MaxCount, float64(b.Tokens) + float64(b.Ends) }

func (b *blocks) fill(piece int, p *packer) ([]uint64, error) {
	r := &p.records
	if err := b.readBlocks(r, b.first+piece, b.first+piece+1, b.lo, b.hi); err != nil {
		return nil, err
	}
	for _, column := range r.fields {
		renameAll(column, b.rename)
	}
	p.columns = r.expand(p.columns)
	columns, counts := p.columns, r.Count
	if b.arrange != nil {
		columns, counts = b.arrange(columns, counts)
	}
	return p.pack(columns, counts), nil
}

// pack makes a key of each row of columns.
func (p *packer) pack(columns [][]text.ID, counts []uint64) []uint64 {
	p.keys = resize(p.keys, len(counts)*p.width)
	clear(p.keys)
	for i, count := range counts {
		p.keys[i*p.width] = max(count, 1) - 1
	}
	// A table of a higher order gives its latest words of context, and its next word.
	for field := range p.fields - 1 {
		p.put(p.keys, field, columns[field])
	}
	p.put(p.keys, p.fields-1, columns[len(columns)-1])
	return p.keys
}

// joined is several sources, one after another.
type joined struct {
	sources []source
	ends    []int // in pieces
}

func join(sources ...source) *joined {
	j, end := &joined{sources: sources}, 0
	for _, s := range sources {
		end += s.pieces()
		j.ends = append(j.ends, end)
	}
	return j
}

func (j *joined) pieces() int { return j.ends[len(j.ends)-1] }

func (j *joined) locate(piece int) (source, int) {
	i, _ := slices.BinarySearch(j.ends, piece+1)
	return j.sources[i], piece - j.ends[i] + j.sources[i].pieces()
}

func (j *joined) size(piece int) int {
	s, piece := j.locate(piece)
	return s.size(piece)
}

func (j *joined) fill(piece int, p *packer) ([]uint64, error) {
	s, piece := j.locate(piece)
	return s.fill(piece, p)
}

func (j *joined) costly() bool { return slices.ContainsFunc(j.sources, source.costly) }

func (j *joined) extent() (maxCount uint64, total float64) {
	for _, s := range j.sources {
		m, t := s.extent()
		maxCount, total = max(maxCount, m), total+t
	}
	return max(maxCount, 1), total
}
