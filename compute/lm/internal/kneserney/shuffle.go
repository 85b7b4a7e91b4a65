package kneserney

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/tiny"
	"github.com/markern/markern/mmap"
)

// An answer is what a row learns of itself as a context, in one to three uint32: its log10
// backoff and, for a model file, the low and high half of its list's place and size.
//
// The file "answers" has the lanes of the orders from 2, end to end, each in the order of its requests.
// The file "firsts" has, for each order below the top and each word, the answer of the word's
// first context of that length. That is all that the unigrams need.

// answerStarts returns the place of each lane in the file of answers, and the end, in answers.
func (e *estimator) answerStarts() []int64 {
	starts := make([]int64, len(e.Requests)+1)
	for lane := e.buckets(); lane < len(e.Requests); lane++ {
		starts[lane+1] = starts[lane] + e.Requests[lane]
	}
	return starts
}

type shuffleState struct{ Next int } // lane

// shuffler is one worker's space.
type shuffler struct {
	*estimator
	width            int
	answers, firsts  *job.File
	requests, shapes laneReader

	order    int
	ahead    []byte // of the shapes
	place    uint64 // of the next list
	small    []float32
	cursors  []uint32
	contexts []uint32
	out      []uint32
}

// runShuffle answers the requests of the lanes from first up to end.
func (e *estimator) runShuffle(ctx context.Context, width, first, end int) error {
	state, errState := job.Track[shuffleState](e.ws, "shuffle")
	answers, errAnswers := e.ws.File("answers")
	firsts, errFirsts := e.ws.File("firsts")
	if err := cmp.Or(errState, errAnswers, errFirsts); err != nil {
		return err
	}
	e.answers, e.firsts, state.Next = answers, firsts, max(state.Next, first)
	starts := e.answerStarts()
	var largest int64
	for lane, n := range e.Requests {
		if b := lane % e.buckets(); e.Buckets[b+1]-e.Buckets[b] > 1 {
			largest = max(largest, 4*int64(width)*n+4*int64(e.Buckets[b+1]-e.Buckets[b]))
		}
	}
	workers, err := e.env.Fit("placing the backoffs", e.held(), largest+largest/4+16*e.treeRows()+1<<20)
	if err != nil {
		return err
	}
	size := 4 * int64(width) * (starts[end] - starts[first])
	if err := answers.ExpectSize(size, "placing the backoffs"); err != nil {
		return err
	}
	if size > 1<<30 {
		e.env.Note(fmt.Sprintf("the backoffs take %s of scratch space", job.Bytes(size)))
	}
	phase := e.env.Begin("place backoffs", int64(end), "lanes")
	defer phase.End()
	phase.Add(int64(state.Next))
	shufflers := make([]*shuffler, workers)
	return job.InOrder(ctx, workers, state.Next, end, func(worker, _, lane int) error {
		if shufflers[worker] == nil {
			shufflers[worker] = &shuffler{estimator: e, width: width, answers: answers, firsts: firsts, small: make([]float32, largeShape)}
		}
		return shufflers[worker].shuffle(ctx, lane, starts[lane])
	}, func(_, lane int) error {
		phase.Add(1)
		state.Next = lane + 1
		return e.ws.Checkpoint()
	})
}

// shuffleStep is how many answers are made between writes.
func shuffleStep() int { return tiny.Or(1<<15, 5) }

// shuffle answers the requests of one lane, which start at answer number start.
func (s *shuffler) shuffle(ctx context.Context, lane int, start int64) error {
	order, bucket := lane/s.buckets()+1, lane%s.buckets()
	lo, hi, at := s.Buckets[bucket], s.Buckets[bucket+1], 4*int64(s.width)*start
	if order != s.order {
		clear(s.small)
	}
	s.order, s.shapes, s.ahead, s.place = order, s.Lanes.reader(2*lane, s.shapes.buffer), nil, 0
	for _, slots := range s.Slots[lane-bucket : lane] {
		s.place += uint64(slots)
	}
	if hi-lo == 1 && order > 1 {
		return s.passOn(ctx, lo, s.Requests[lane], at)
	}
	s.cursors = resize(s.cursors, int(hi-lo))
	clear(s.cursors)
	err := s.eachRequest(lane, func(words []text.ID) error {
		for _, w := range words {
			s.cursors[w-lo]++
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := s.loadContexts(lo, int(s.Requests[lane])); err != nil || order == 1 {
		return err
	}
	return s.eachRequest(lane, func(words []text.ID) error {
		s.out = resize(s.out, s.width*len(words))
		out, cursors, contexts, width := s.out, s.cursors, s.contexts, s.width
		for i, w := range words {
			out[i] = cursors[w-lo]
			cursors[w-lo]++
		}
		for i := len(words) - 1; i >= 0; i-- { // backwards, since an answer may be wider than its number
			for j, context := width-1, int(out[i]); j >= 0; j-- {
				out[i*width+j] = contexts[context*width+j]
			}
		}
		return s.answers.Append(mmap.Bytes(out), &at)
	})
}

func (s *shuffler) eachRequest(lane int, visit func(words []text.ID) error) error {
	for s.requests = s.Lanes.reader(2*lane+1, s.requests.buffer); len(s.requests.extents) > 0; {
		data, err := s.requests.next()
		if err != nil {
			return err
		}
		if err := visit(mmap.Cast[text.ID](data)); err != nil {
			return err
		}
	}
	return nil
}

// passOn answers the n requests for one word, whose contexts are in order already however many they are.
func (s *shuffler) passOn(ctx context.Context, w text.ID, n, at int64) error {
	s.out = s.appendAnswer(s.out[:0], 0, 0)
	if err := s.writeFirsts(w, s.out); err != nil {
		return err
	}
	for step := int64(shuffleStep()); n > 0; n -= step {
		var err error
		if s.out = s.out[:0]; w != text.End {
			s.out, err = s.appendContexts(s.out, int(min(n, step)))
		}
		for w == text.End && len(s.out) < s.width*int(min(n, step)) {
			s.out = s.appendAnswer(s.out, 0, 0)
		}
		if err := cmp.Or(err, context.Cause(ctx), s.answers.Append(mmap.Bytes(s.out), &at)); err != nil {
			return err
		}
	}
	return nil
}

// loadContexts makes the answers of the n contexts of the lane, and turns the count of each word from lo on into the number of its first.
func (s *shuffler) loadContexts(lo text.ID, n int) (err error) {
	if s.contexts, err = s.appendContexts(resize(s.contexts, s.width*(n+1))[:0], n); err != nil {
		return err
	}
	s.contexts = s.appendAnswer(s.contexts, 0, 0)
	var first uint32
	for from := 0; from < len(s.cursors); from += shuffleStep() {
		s.out = s.out[:0]
		for i, count := range s.cursors[from:min(from+shuffleStep(), len(s.cursors))] {
			if s.order == 1 || s.width > 1 {
				answer := len(s.out)
				if s.out = append(s.out, s.contexts[int(first)*s.width:][:s.width]...); count == 0 { // only the place is this word's
					if s.out[answer] = 0; s.width > 1 {
						s.out[answer+1] &^= trie.Long
					}
				}
			}
			s.cursors[from+i], first = first, first+count
		}
		if err := s.writeFirsts(lo+text.ID(from), s.out); err != nil {
			return err
		}
	}
	return nil
}

func (e *estimator) firstsAt(order int, w text.ID, width int) int64 {
	return 4 * int64(width) * (int64(order-1)*int64(e.words()) + int64(w))
}

func (s *shuffler) writeFirsts(from text.ID, answers []uint32) error {
	if s.order > 1 && s.width == 1 {
		return nil // ARPA has no use for them
	}
	_, err := s.firsts.WriteAt(mmap.Bytes(answers), s.firstsAt(s.order, from, s.width))
	return err
}

// appendContexts appends the answers of the next n contexts.
func (s *shuffler) appendContexts(dst []uint32, n int) (_ []uint32, err error) {
	discounts, ahead := &s.discounts[s.order], s.ahead
	for range n {
		if len(ahead) == 0 {
			if ahead, err = s.shapes.next(); err != nil {
				return dst, err
			}
		}
		code := binary.LittleEndian.Uint16(ahead)
		backoff, kept := s.small[code%largeShape], int(code&7+code>>3&3+code>>5&3)
		if ahead = ahead[2:]; backoff == 0 { // not yet known; largeShape stands on the empty shape, which stays 0
			var shape shape
			shape, ahead = readShape(code, ahead)
			if backoff, kept = min(simd.Log10(shape.gamma(discounts)), 0), int(shape.rows); code != largeShape {
				s.small[code] = backoff
			}
		}
		dst = s.appendAnswer(dst, backoff, kept)
	}
	s.ahead = ahead
	return dst, nil
}

func (s *shuffler) appendAnswer(dst []uint32, backoff float32, kept int) []uint32 {
	if s.width == 1 {
		return append(dst, math.Float32bits(backoff))
	}
	list := s.place<<trie.SizeBits | trie.SizeOf(kept)
	s.place += uint64(trie.Slots(kept))
	if dst = append(dst, math.Float32bits(backoff), uint32(list)); s.width == 3 {
		dst = append(dst, uint32(list>>32))
	}
	return dst
}
