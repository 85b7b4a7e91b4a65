package kneserney

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/arpa"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/tiny"
	"github.com/markern/markern/mmap"
)

// unigramStep is how many unigrams make one piece of the output.
func unigramStep() int { return tiny.Or(1<<15, 7) }

// outputState is how far the last pass has come. Its items are the slices of the unigrams, and then the parts but the root.
type outputState struct {
	Pass, Next int
	Read       []int64 // by lane: the answers taken
	Slots      []int64 // by order: of the lists written
	Sections   trie.Sections
	Size       int64 // of an output that is appended to
}

// piece is one item on its way to the output.
type piece struct {
	from, to   text.ID // a slice of the unigrams, if part is 0
	part       int
	under      *wideProbs
	base, top  int
	manifest   []byte
	wideWords  int                      // the next words of a wide part
	answers    [ngram.MaxOrder][]uint32 // by length of context, grouped by bucket
	slot       [ngram.MaxOrder]int64    // of its first list
	out        [ngram.MaxOrder]trie.Packer
	compressed []byte
}

// levelManifest is what the survey noted of one level of a part.
type levelManifest struct {
	slots, text int64    // of its lists in a model file, and of its words in ARPA
	cells       []uint32 // its requests to each bucket
}

// manifestHead is the uint32s before a level's cells.
const manifestHead = 3

func (p *piece) level(length, buckets int) levelManifest {
	m := mmap.Cast[uint32](p.manifest)[(length-p.base-1)*(manifestHead+buckets):][:manifestHead+buckets]
	return levelManifest{int64(m[0]), int64(m[1]) | int64(m[2])<<32, m[manifestHead:]}
}

// isPadding tells that a part has no row to write and no answer to take, as under <s> <s>.
func (p *piece) isPadding(buckets int) bool {
	return !slices.ContainsFunc(p.manifest[:4*(p.top-p.base)*(manifestHead+buckets)], func(b byte) bool { return b != 0 })
}

// worker is one goroutine's space in the last pass.
type worker struct {
	tree
	probs       [2][]float64 // of each row, at this level and the one below
	weights     []weights
	logProbs    []float32
	whole       shape    // of the wide context that the tree is a slice of
	answerOf    []uint32 // by row, the number of its answer
	wordBuckets []uint16
	places      []uint32

	spelt    text.Spelt
	page     arpa.Page
	backoffs []uint64 // their digits
	baseText []byte
	spans    [2][]span
	list     []trie.Row
	ids      []text.ID
}

// weights are 1/S and γ·S of a context.
type weights struct{ scale, spare float64 }

// writer runs the last pass.
type writer struct {
	*estimator
	*outputState
	format format
	only   int // the one order that this pass writes, or 0 for all
	rows   sink
	width  int
	slices int
	turns  turns

	// These belong to the stage that prepares pieces.
	next    int
	path    []*wideProbs
	lanes   []answerReader
	reserve []int64 // by order: the slots of the pieces prepared
}

func (e *estimator) unigramSlices() int { return (e.words() + unigramStep() - 1) / unigramStep() }

func (e *estimator) items() int { return e.unigramSlices() + len(e.parts) - 1 }

func (e *estimator) startOutput(places []int64) outputState {
	return outputState{Read: make([]int64, len(e.Requests)), Slots: make([]int64, e.order), Sections: trie.Sections{Places: places}}
}

// runOutput writes the items from state.Next up to end.
func (e *estimator) runOutput(ctx context.Context, f format, rows sink, state *outputState, end int) error {
	w := &writer{estimator: e, outputState: state, format: f, rows: rows, width: f.answerWidth(), slices: e.unigramSlices()}
	passes, appended := 1, state.Sections.Places == nil
	if appended { // a pipe or a compressed file takes its orders one after another
		passes = e.order
	}
	e.out.Size = w.Size
	phase := e.env.Begin("write", int64(passes*end), "parts")
	defer phase.End()
	for phase.Add(int64(w.Pass*end + w.Next)); w.Pass < passes; w.Pass, w.Next = w.Pass+1, 0 {
		if appended {
			w.only = w.Pass + 1
		}
		if err := w.run(ctx, end, phase); err != nil {
			return err
		}
	}
	return rows.Flush()
}

func (w *writer) run(ctx context.Context, items int, phase *job.Phase) (err error) {
	page := min(max(w.env.Budget()/64/int64(len(w.Requests)+1), 4<<10), 64<<10) / 4
	// Two pieces are in flight for each worker.
	each := w.treeRows()*(rowMemory+2*int64(arpa.RowOverhead(false)+4*w.width)) + 2*w.MaxText
	fixed, wide := w.held()+job.StreamMemory(w.order)+4*page*int64(len(w.Requests)), w.MaxWide*wideMemory
	workers, err := w.env.Fit("writing the model", fixed+wide, each)
	if err != nil {
		return err
	}
	wides, _ := w.env.Fit("", fixed+int64(workers)*each, wide) // one fits, as was just seen
	w.turns = turns{make(chan struct{}, max(wides, 1)), w.env.Budget()}
	w.next, w.path, w.lanes, w.reserve = w.Next, nil, nil, slices.Clone(w.Slots)
	for i := 1; i <= w.Next-w.slices; i++ {
		w.descend(i)
	}
	starts := w.answerStarts()
	for lane, read := range w.Read {
		w.lanes = append(w.lanes, answerReader{file: w.answers, page: page, at: int64(w.width) * (starts[lane] + read), end: int64(w.width) * starts[lane+1]})
	}
	spaces, pieces := make([]worker, workers), make([]piece, job.Slots(workers))
	return job.Pipeline{
		Workers: workers,
		Next: func(slot int) (bool, error) {
			if w.next == items {
				return false, nil
			}
			return true, w.prepare(&pieces[slot])
		},
		Work: func(worker, slot int) error { return w.encode(&spaces[worker], &pieces[slot]) },
		Finish: func(slot int) error {
			phase.Add(1)
			return w.finish(&pieces[slot])
		},
	}.Run(ctx)
}

// descend follows the plan to part i, and returns the wide context that it lies under, or nil for the root.
func (w *writer) descend(i int) (under *wideProbs) {
	part := w.parts[i]
	length := len(part.Context)
	if part.Wide {
		length--
	}
	if w.path = w.path[:length]; length > 0 {
		under = w.path[length-1]
	}
	if part.Wide {
		w.path = append(w.path, &wideProbs{part: i, under: under})
	}
	return under
}

// writes tells whether this pass writes the rows of a length of context.
func (w *writer) writes(length int) bool { return w.only == 0 || w.only == length+1 }

func (w *writer) prepare(p *piece) error {
	item := w.next
	w.next++
	if item < w.slices {
		p.wideWords = 0
		p.part, p.base, p.top, p.from, p.to = 0, -1, 0, text.ID(item*unigramStep()), text.ID(min((item+1)*unigramStep(), w.words()))
		return nil
	}
	p.part = item - w.slices + 1
	p.under = w.descend(p.part)
	if err := w.readManifest(p); err != nil {
		return err
	}
	for length := p.base + 1; length <= p.top; length++ {
		level := p.level(length, w.buckets())
		p.slot[length], p.answers[length] = w.reserve[length], p.answers[length][:0]
		w.reserve[length] += level.slots
		for bucket, n := range level.cells {
			if n > 0 && w.writes(length) {
				var err error
				if p.answers[length], err = w.lanes[w.lane(length+1, bucket)].take(p.answers[length], int(n)*w.width); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (w *writer) readManifest(p *piece) error {
	part, at := w.parts[p.part], w.Manifests[p.part]
	if p.base, p.top, p.wideWords = len(part.Context), w.order-1, 0; part.Wide {
		p.base, p.top, p.wideWords = p.base-1, p.base, (int(at.Size)-4*(manifestHead+w.buckets()))/extensionBytes
	}
	p.manifest = resize(p.manifest, int(at.Size))
	_, err := w.manifests.ReadAt(p.manifest, at.Offset)
	return err
}

func (w *writer) encode(k *worker, p *piece) (err error) {
	if w.only > 0 && (w.only-1 <= p.base || w.only-1 > p.top) || p.part > 0 && p.isPadding(w.buckets()) {
		p.top = p.base
		return nil
	}
	if p.part == 0 {
		err = w.format.encodeUnigrams(k, p)
	} else {
		err = w.withTree(k, p, func() {
			for length := p.base + 1; length <= p.top && (w.only == 0 || length < w.only); length++ {
				w.interpolate(k, length)
				w.match(k, p, length)
				w.format.encodeLevel(k, p, length)
			}
		})
	}
	if w.only > 0 && err == nil {
		out := &p.out[w.only-1]
		var encoded []byte
		encoded, err = w.out.Encode(out.Bytes, &p.compressed)
		out.Bytes = append(out.Bytes[:0], encoded...)
	}
	return err
}

func (w *writer) finish(p *piece) (err error) {
	if w.only > 0 && w.Next == 0 {
		_, err = w.out.Write(w.format.(*arpaFormat).before(w.only))
	}
	for length := p.base + 1; length <= p.top && err == nil; length++ {
		if !w.writes(length) {
			continue
		}
		if out := &p.out[length]; w.only > 0 {
			err = w.out.Append(out.Bytes)
		} else {
			err = w.Sections.Append(w.rows.Stream(length), length, out.Bytes, out.Bits)
		}
		if length > 0 {
			level := p.level(length, w.buckets())
			w.Slots[length] += level.slots
			for bucket := 0; length+1 < w.order && bucket < len(level.cells); bucket++ {
				w.Read[w.lane(length+1, bucket)] += int64(level.cells[bucket])
			}
		}
	}
	if err := cmp.Or(err, w.out.Flush()); err != nil {
		return err
	}
	if p.wideWords > wideStep() { // its space is not worth keeping
		*p = piece{}
	}
	if w.Next, w.Size = w.Next+1, w.out.Size; !w.ws.Due() {
		return nil
	}
	if err := w.rows.Flush(); err != nil {
		return err
	}
	return w.ws.Checkpoint()
}

// answerReader reads one lane of answers through a buffer.
type answerReader struct {
	file          io.ReaderAt
	at, end, page int64 // in uint32
	buffer, ahead []uint32
}

func (r *answerReader) take(dst []uint32, n int) ([]uint32, error) {
	for n > 0 {
		if len(r.ahead) == 0 {
			r.buffer = resize(r.buffer, int(max(1, min(r.page, r.end-r.at))))
			if _, err := r.file.ReadAt(mmap.Bytes(r.buffer), 4*r.at); err != nil {
				return nil, err
			}
			r.ahead, r.at = r.buffer, r.at+int64(len(r.buffer))
		}
		taken := min(n, len(r.ahead))
		dst, r.ahead, n = append(dst, r.ahead[:taken]...), r.ahead[taken:], n-taken
	}
	return dst, nil
}
