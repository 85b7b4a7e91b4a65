package trie

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"unsafe"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/mmap"
)

// MaxBuilt is the most rows of one order that a Builder takes.
const MaxBuilt = 3_000_000_000

// Builder makes a model in memory from rows in any order, one order at a time.
//
// Between orders it is a whole model, whose top order is the last that was closed. So the
// model itself finds the context of each new row, and can score for those who compute backoffs.
type Builder struct {
	Model
	env    job.Env
	packed []*mmap.Array[byte] // by order, those below the top
	top    *mmap.Array[looseRow]
	first  []*mmap.Array[uint32] // by order below the top: first(w), for the unigram rows

	unigrams *mmap.Array[looseRow] // kept, since they are packed again for each new order
	sizes    *mmap.Array[uint8]    // of the unigrams' lists

	incoming *mmap.Array[Incoming]
	added    int
	lists    *mmap.Array[list] // by slot of the top order
}

type list struct{ place, rows uint32 }

// Incoming is a row of the order that is being added.
type Incoming struct {
	Parent           uint32 // the slot of its context, as Locate gives it
	Word             text.ID
	LogProb, Backoff float32
}

// NewBuilder starts a model with a unigram for each id of the lexicon, whose vocabulary it takes over. Close it, or its Model.
func NewBuilder(env job.Env, lexicon text.Lexicon, logProbs, backoffs []float32) (b *Builder, err error) {
	b = &Builder{Model: Model{Lexicon: lexicon}, env: env}
	b.free = b.release
	if b.unigrams, err = mmap.Make[looseRow](len(logProbs) + 3); err != nil {
		b.release()
		return nil, err
	}
	for w, p := range logProbs {
		b.unigrams.Data[w] = looseRow{uint32(w) + 1, ProbCode(p), backoffs[w]}
	}
	b.setTop(b.unigrams, int64(len(logProbs)), int64(len(logProbs)))
	return b, nil
}

func (b *Builder) release() {
	b.Lexicon.Vocabulary.Close()
	for _, a := range b.packed {
		a.Free()
	}
	for _, a := range b.first {
		a.Free()
	}
	b.top.Free()
	b.unigrams.Free()
	b.sizes.Free()
	b.incoming.Free()
	b.lists.Free()
}

// layout returns the header of the model with one more order.
func (b *Builder) layout(rows, slots int64) Header {
	var allRows, allSlots []int64
	for _, o := range b.Orders {
		allRows, allSlots = append(allRows, o.Rows), append(allSlots, o.Slots)
	}
	h := NewHeader(append(allRows, rows), append(allSlots, slots))
	h.Smoothing, h.Tokens = b.Smoothing, b.Tokens
	return h
}

func (b *Builder) setTop(top *mmap.Array[looseRow], rows, slots int64) {
	b.Header, b.top = b.layout(rows, slots), top
	b.tables = make([]table, len(b.Orders))
	for i, a := range b.packed {
		b.tables[i].lay(&b.Header, i+1, a.Data)
	}
	t := &b.tables[len(b.packed)]
	t.lay(&b.Header, len(b.Orders), mmap.Bytes(top.Data))
	t.width, t.probAt = 96, 32 // which reads loose rows in place
	b.findBegin()
}

// Open starts the next order, which has at most so many rows.
func (b *Builder) Open(rows int64) (err error) {
	if rows > MaxBuilt {
		return fmt.Errorf("%d rows of one order are more than the %d that can be held in memory; train the model file directly", rows, int64(MaxBuilt))
	}
	// The peak is when the new rows are placed, or when the old top is packed beside itself.
	held := b.Lexicon.Vocabulary.Size() + int64(16+4*len(b.Orders))*b.Orders[0].Rows
	for _, a := range b.packed {
		held += int64(len(a.Data))
	}
	below := b.Orders[len(b.Orders)-1].Slots
	if _, err := b.env.Fit("holding this model in memory", held+16*rows+20*below+max(12*below, 13*rows), 0); err != nil {
		return err
	}
	var errLists error
	b.incoming, err = mmap.Make[Incoming](int(rows))
	b.lists, errLists = mmap.Make[list](int(below))
	b.added = 0
	return cmp.Or(err, errLists)
}

// Add adds rows to the open order. Calls must not overlap, but may run beside queries.
func (b *Builder) Add(rows []Incoming) {
	b.added += copy(b.incoming.Data[b.added:][:len(rows)], rows)
	var places [BatchSize]int
	for ; len(rows) > 0; rows = rows[min(len(rows), BatchSize):] {
		batch := rows[:min(len(rows), BatchSize)]
		for i, r := range batch {
			places[i] = 8 * int(r.Parent)
		}
		simd.Prefetch(unsafe.Pointer(&b.lists.Data[0]), places[:len(batch)], 8)
		for _, r := range batch {
			b.lists.Data[r.Parent].rows++
		}
	}
}

// SetBackoff replaces the backoff of a row of the top order, which no query uses yet.
func (b *Builder) SetBackoff(slot int64, backoff float32) { b.top.Data[slot].backoff = backoff }

// RepeatError tells that a row of an order, numbered from 0 as they were added, has the words of another.
type RepeatError struct{ Row int }

func (e RepeatError) Error() string { return fmt.Sprintf("row %d repeats an earlier one", e.Row+1) }

// CloseOrder makes the open order the model's top.
func (b *Builder) CloseOrder(ctx context.Context) error {
	defer b.incoming.Free()
	defer b.lists.Free()
	slots, err := b.link()
	if err != nil {
		return err
	}
	h := b.layout(int64(b.added), slots)
	if err := b.pack(ctx, &h); err != nil {
		return err
	}
	top, err := mmap.Make[looseRow](int(slots) + 2)
	if err != nil {
		return err
	}
	b.setTop(top, int64(b.added), slots)
	return b.place(ctx)
}

// link gives each row of the top order the place of its list, grouped by the row's word, and returns the slots of all.
func (b *Builder) link() (slots int64, err error) {
	words := int(b.Orders[0].Rows)
	first, err := mmap.Make[uint32](words + 2)
	if err != nil {
		return 0, err
	}
	b.first = append(b.first, first)
	top, lists, next := b.top.Data, b.lists.Data, first.Data
	for slot, l := range lists {
		if l.rows > 0 {
			next[top[slot].key+1] += uint32(Slots(int(l.rows)))
			slots += Slots(int(l.rows))
		}
	}
	if slots+int64(words) >= math.MaxUint32 {
		return 0, fmt.Errorf("the rows of order %d are too many to hold in memory; train the model file directly", len(b.Orders)+1)
	}
	// next[w+1] runs from the first place of w to that of w+1, so next[w] ends as the first of w.
	for key := 1; key < len(next); key++ {
		next[key] += next[key-1]
	}
	for slot := range lists {
		if l := &lists[slot]; top[slot].prob != noRow && top[slot].key != 0 {
			l.place = next[top[slot].key]
			next[top[slot].key] += uint32(Slots(int(l.rows)))
		}
	}
	return slots, nil
}

// noRow is the prob of the loose row that heads a hash table. Its key is the table's length.
const noRow = 1 << 31

// pack packs the top order, now that its links are known, and the unigrams, which gain a field.
func (b *Builder) pack(ctx context.Context, h *Header) (err error) {
	n, top, lists := len(b.Orders), b.top.Data, b.lists.Data
	if n == 1 {
		if b.sizes, err = mmap.Make[uint8](len(lists)); err != nil {
			return err
		}
		for w, l := range lists {
			b.sizes.Data[w] = uint8(SizeOf(int(l.rows)))
		}
		b.packed = append(b.packed, nil)
	} else {
		packed, err := b.packOrder(ctx, h, n, func(p *Packer, slot int64) {
			r, l := top[slot], lists[slot]
			row := Row{Key: uint64(r.key) + uint64(l.place), Size: uint8(SizeOf(int(l.rows))), Prob: r.prob &^ noRow, Backoff: math.Float32bits(r.backoff)}
			p.PutRow(&h.Orders[n-1], row)
		})
		if b.packed = append(b.packed, packed); err != nil {
			return err
		}
		b.top.Free()
	}
	b.packed[0].Free()
	b.packed[0], err = b.packOrder(ctx, h, 1, func(p *Packer, w int64) {
		if w == h.Orders[0].Rows {
			p.PutClosingUnigram(h)
			return
		}
		r, link := b.unigrams.Data[w], func(i int) uint64 { return uint64(b.first[i].Data[w]) + uint64(w) + 1 }
		p.PutRow(&h.Orders[0], Row{Key: link(0), Size: b.sizes.Data[w], Prob: r.prob, Backoff: math.Float32bits(r.backoff)})
		for i := 1; i < n; i++ {
			p.Put(link(i), h.Orders[i].KeyBits)
		}
	})
	return err
}

func (b *Builder) packOrder(ctx context.Context, h *Header, n int, put func(p *Packer, slot int64)) (*mmap.Array[byte], error) {
	packed, err := mmap.Make[byte](int(h.Bytes(n)) + container.Slack)
	if err != nil {
		return nil, err
	}
	return packed, h.packSlots(ctx, b.env, n, put, func(data []byte, at int64) error {
		copy(packed.Data[at:], data)
		return nil
	})
}

// place puts the incoming rows in their lists. Each worker takes the lists of its own parents, so none needs a lock.
func (b *Builder) place(ctx context.Context) error {
	incoming, lists, top := b.incoming.Data[:b.added], b.lists.Data, b.top.Data
	shares := min(b.env.Workers(), 8)
	return job.ForEach(ctx, shares, shares, func(_, share int) error {
		var (
			mine, places [BatchSize]int
			spans        [BatchSize]span
		)
		for next := 0; next < len(incoming) && ctx.Err() == nil; {
			n := 0
			for ; next < len(incoming) && n < BatchSize; next++ {
				parent := incoming[next].Parent
				mine[n], places[n] = next, 8*int(parent)
				n += simd.Bit(uint64(parent>>6*0x9e3779b1)*uint64(shares)>>32 == uint64(share))
			}
			simd.Prefetch(unsafe.Pointer(&lists[0]), places[:n], 8)
			for i, row := range mine[:n] {
				l := lists[incoming[row].Parent]
				if spans[i] = (span{int64(l.place), int64(l.rows)}); l.rows >= Long {
					top[l.place], spans[i] = looseRow{key: l.rows, prob: noRow}, span{int64(l.place) + 1, TableSlots(int64(l.rows))}
				}
				places[i] = 12 * int(spans[i].first+spans[i].home(incoming[row].Word))
			}
			simd.Prefetch(unsafe.Pointer(&top[0]), places[:n], 48)
			for i, row := range mine[:n] {
				r, s := incoming[row], spans[i]
				if !insert(top[s.first:][:s.slots], int(s.home(r.Word)), looseRow{r.Word + 1, ProbCode(r.LogProb), r.Backoff}) {
					return RepeatError{row}
				}
			}
		}
		return context.Cause(ctx)
	})
}
