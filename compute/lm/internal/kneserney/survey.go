package kneserney

import (
	"cmp"
	"context"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/tiny"
)

// survey is the state of the first pass, and then its result.
//
// Each order n below the top has two lanes for each bucket of words: the shapes of the
// contexts of length n whose latest word is in the bucket, and the requests of the rows
// of order n, which are their last words.
type survey struct {
	Buckets     []text.ID // where each starts, and the last ends
	Next        int       // part
	Saved, Done bool      // the unigrams have been saved; all is

	Totals   []totals // by order, from 1
	Lanes    lanes
	Requests []int64 // by lane: how many
	Slots    []int64 // by lane: of the lists of its contexts, in a model file

	// Each part has a manifest: a levelManifest for each of its levels, as uint32,
	// and then for a wide part the counts and the words of its extensions.
	Manifests     []extent
	ManifestBytes int64

	Open         []*wide // the wide contexts below the root that the next part may lie under
	UnigramCopy  int64
	UnigramShape [4]uint64 // once it is settled

	MaxText, MaxWide int64 // of any part: the bytes of its words, and the next words if it is wide
}

type totals struct {
	Counts            countsOfCounts
	Rows, Text, Slots int64 // Text counts each word with one separator
}

func (t *totals) add(other totals) {
	t.Rows, t.Text, t.Slots = t.Rows+other.Rows, t.Text+other.Text, t.Slots+other.Slots
	for count, n := range other.Counts {
		t.Counts[count] += n
	}
}

// wide gathers the extensions of a wide context from the parts under it.
type wide struct {
	Part  int
	Rows  extensions
	index wordIndex
}

func (s *survey) start(order, parts int, buckets []text.ID) {
	n := (order - 1) * (len(buckets) - 1)
	*s = survey{
		Buckets: buckets, Next: 1, Totals: make([]totals, order), Lanes: lanes{Extents: make([][]extent, 2*n)},
		Requests: make([]int64, n), Slots: make([]int64, n), Manifests: make([]extent, parts),
	}
}

func (s *survey) buckets() int { return len(s.Buckets) - 1 }

// lane numbers an order and a bucket. In Lanes, twice that has the shapes and the next the requests.
func (s *survey) lane(order, bucket int) int { return (order-1)*s.buckets() + bucket }

// findings is what the survey learns from one part.
type findings struct {
	base         int
	levels       []levelFindings // from base+1
	contribution extensions
}

type levelFindings struct {
	totals
	shapes   []byte
	latest   []text.ID // of each context, if they are of length 1
	requests []text.ID // grouped by bucket
	manifest []uint32
}

// surveyor is one worker's space.
type surveyor struct {
	tree
	wordBuckets []uint16
	wordText    []int32
	text        [2][]int32 // of each context, at this level and the one below
	places      []uint32
}

// runSurvey surveys the parts from Next up to end.
func (e *estimator) runSurvey(ctx context.Context, end int) error {
	manifests, errManifests := e.ws.File("manifests")
	unigrams, errUnigrams := e.ws.File("unigrams")
	file, errLanes := e.ws.File("lanes")
	if err := cmp.Or(errManifests, errUnigrams, errLanes); err != nil {
		return err
	}
	if e.Lanes.file, e.Lanes.stored, e.manifests = file, file, manifests; e.Saved {
		if err := e.unigrams.transfer(unigrams.ReadAt, e.UnigramCopy); err != nil || e.Done {
			return err
		}
	}
	e.lengths = e.counts.Vocabulary.Lengths()
	n := int64(len(e.Lanes.Extents))
	e.Lanes.page, e.Lanes.buffers = tiny.Or(int(min(max(e.env.Budget()/64/max(n, 1), 4<<10), 128<<10)), 50), make([][]byte, n)
	fixed, each := e.held()+2*n*int64(e.Lanes.page), e.treeRows()*rowMemory
	// Half of what is spare stays for the wide contexts, whose size is not known yet.
	workers, err := e.env.Fit("estimating with this vocabulary", fixed, 2*each)
	if err != nil {
		return err
	}
	// At the least, each record has a row and a context below the top order.
	if err := file.Expect(int64(min(e.order-1, 1))*6*e.counts.Records*int64(end-e.Next)/int64(len(e.parts)), "the estimator's scratch space at the least"); err != nil {
		return err
	}
	phase := e.env.Begin("survey", int64(end), "parts")
	defer phase.End()
	phase.Add(int64(e.Next))
	surveyors, slots := make([]surveyor, workers), make([]findings, job.Slots(workers))
	gatherer := &gatherer{estimator: e, manifests: manifests, fixed: fixed + int64(workers+1)*each}
	save := func() error { return cmp.Or(e.Lanes.flush(), e.saveUnigrams(unigrams)) }
	err = job.InOrder(ctx, workers, e.Next, end, func(worker, slot, i int) error {
		if e.parts[i].Wide {
			return nil
		}
		err := surveyors[worker].read(e.counts.Table, e.parts[i])
		if err == nil {
			e.examine(&surveyors[worker], &slots[slot])
		}
		return err
	}, func(slot, i int) error {
		phase.Add(1)
		if err := gatherer.take(i, &slots[slot]); err != nil || !e.ws.Due() {
			return err
		}
		if err := save(); err != nil {
			return err
		}
		return e.ws.Checkpoint()
	})
	if err != nil {
		return err
	}
	if err := gatherer.closeTo(0); err != nil {
		return err
	}
	if err := save(); err != nil {
		return err
	}
	e.Done, e.Lanes.buffers = true, nil
	return e.ws.Checkpoint()
}

// examine surveys the own levels of a tree.
func (e *estimator) examine(s *surveyor, f *findings) {
	f.base = s.base
	s.contribution(&f.contribution)
	f.levels = append(f.levels[:cap(f.levels)], make([]levelFindings, max(0, s.top-s.base-cap(f.levels)))...)[:s.top-s.base]
	s.wordBuckets, s.wordText = gather(s.wordBuckets, e.bucketOf, s.words.ids), e.spellings(s.wordText, s.words.ids)
	s.text[0], s.text[1] = append(s.text[0][:0], 0), e.spellings(s.text[1], s.under)
	for _, n := range s.text[1] {
		s.text[0][0] += n
	}
	for length := s.base + 1; length <= s.top; length++ {
		e.assess(&s.tree, length)
		found := &f.levels[length-s.base-1]
		e.examineContexts(s, length, found)
		e.examineRows(s, length, found)
	}
}

func (e *estimator) examineContexts(s *surveyor, length int, f *levelFindings) {
	l := &s.levels[length]
	s.text[0], s.text[1] = e.spellings(s.text[1], l.oldest), s.text[0]
	shapes, text, parentText := f.shapes[:0], s.text[0], s.text[1]
	var rows, bytes, slots int64
	f.latest = f.latest[:0]
	for i, c := range l.contexts {
		if c.status >= padded {
			continue
		}
		n := int(s.shapes[i].rows)
		text[i] += parentText[c.parent]
		rows, bytes, slots = rows+int64(n), bytes+int64(n)*int64(text[i]), slots+trie.Slots(n)
		if shapes = appendShape(shapes, &s.shapes[i]); length == 1 {
			f.latest = append(f.latest, l.oldest[i])
		}
	}
	f.totals, f.shapes = totals{Rows: rows, Text: bytes, Slots: slots}, shapes
}

func (e *estimator) examineRows(s *surveyor, length int, f *levelFindings) {
	rows, wordBuckets, wordText := s.levels[length].rows, s.wordBuckets, s.wordText
	f.manifest = resize(f.manifest, manifestHead+e.buckets())
	clear(f.manifest)
	f.requests = f.requests[:0]
	cells, counts, bytes := f.manifest[manifestHead:], f.Counts, f.Text
	for i := range rows {
		if r := &rows[i]; r.status < padded {
			counts[simd.Select(r.adjusted > 5, 5, r.adjusted)]++
			if cells[wordBuckets[r.word]]++; r.status == kept {
				bytes += int64(wordText[r.word])
			}
		}
	}
	f.manifest[0], f.manifest[1], f.manifest[2] = uint32(f.Slots), uint32(bytes), uint32(bytes>>32)
	if f.Counts, f.Text = counts, bytes; length+1 == e.order {
		clear(cells)
		return
	}
	var total uint32
	s.places, total = startsOf(cells, s.places)
	f.requests = resize(f.requests, int(total))
	places, requests, ids := s.places, f.requests, s.words.ids
	for i := range rows {
		if r := &rows[i]; r.status < padded {
			at := &places[wordBuckets[r.word]]
			requests[*at] = ids[r.word]
			*at++
		}
	}
}

// startsOf returns where each of cells starts if they lie end to end, in the space of dst, and their sum.
func startsOf(cells, dst []uint32) (starts []uint32, total uint32) {
	starts = resize(dst, len(cells))
	for i, n := range cells {
		starts[i], total = total, total+n
	}
	return starts, total
}
