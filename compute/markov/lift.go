package markov

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/mmap"
)

// LiftOptions say how counts become a chain.
type LiftOptions struct {
	// Absorb makes </s> an absorbing state, and so the last context of a stream if no word follows it (3.17).
	// Otherwise each end restarts the chain.
	Absorb bool
	// Equal gives all the transitions of a state the same probability.
	Equal bool
}

// The memory that a chain and its analysis take, beside its contexts.
const bytesPerTransition, bytesPerState = 36, 72

// Lift returns the first-order chain on the observed contexts of counts (Proposition 1.25). They must stay open while it is in use.
func Lift(ctx context.Context, env job.Env, counts *ngram.Counts, options LiftOptions) (*Chain, error) {
	if counts.Records >= MaxTransitions {
		return nil, fmt.Errorf("its %d transitions pass the limit of 2³¹; count at a lower --order, or with a smaller vocabulary", counts.Records)
	}
	records, states := int(counts.Records)+1, &contexts{Lexicon: counts.Lexicon, length: counts.Order - 1}
	need := func(n int) error {
		_, err := env.Fit("the chain", int64(records*bytesPerTransition+n*(bytesPerState+4*states.length)), 0)
		return err
	}
	if err := need(0); err != nil {
		return nil, err
	}
	c := &Chain{graph: newGraph(records, records), names: states, symbols: mmap.Huge[uint32](records)[:0], alphabet: counts.Vocabulary.Len(), silent: noSymbol}
	states.words = mmap.Huge[text.ID](min(records*states.length, int(env.Budget()/4)))[:0]
	err := counts.Each(ctx, env, "read the chain", nil, func(_ int, r *ngram.Records) error {
		for state := range r.States() {
			for k := range state.Context {
				states.words = append(states.words, state.Context[states.length-1-k])
			}
			c.start = append(c.start, c.start[c.Len()]+uint32(len(state.Next)))
		}
		for _, count := range r.Count {
			c.p = append(c.p, float64(max(count, 1))) // the end of a stream has no count of its own
		}
		c.symbols = append(c.symbols, r.Next()...)
		return need(c.Len())
	})
	if err != nil {
		return nil, err
	}
	if states.sorted = c.Len(); c.Len() > 0 {
		c.link(states)
	}
	if counts.Settings.Stream {
		c.unpad(states, options.Absorb)
	} else if options.Absorb {
		c.absorbEnds(states)
	}
	if states.sorted == 0 {
		return nil, errors.New("the text is too short for one context; give more text, or a lower --order")
	}
	closedWalk := options == (LiftOptions{}) && c.balances() // merged streams may not
	if visits := c.normalise(options.Equal); closedWalk {
		c.balanced = visits
	}
	return c, nil
}

// link finds where each transition leads. States are sorted latest word first, so the transitions that emit w
// come in the order of the states whose latest word is w, and one cursor for each word finds them all.
func (c *Chain) link(states *contexts) {
	c.to = c.to[:len(c.symbols)]
	if states.length == 0 {
		return
	}
	// States that differ only in their oldest word form a group, and have their successors in common.
	type cursor struct{ next, group State }
	cursors, group := mmap.Huge[cursor](c.alphabet), State(1)
	for i := c.Len() - 1; i >= 0; i-- {
		cursors[states.words[i*states.length]].next = State(i)
	}
	c.Start = cursors[text.Begin].next
	for i := range State(c.Len()) {
		if i > 0 && !slices.Equal(states.of(i)[:states.length-1], states.of(i - 1)[:states.length-1]) {
			group++
		}
		for e := c.start[i]; e < c.start[i+1]; e++ {
			at := &cursors[c.symbols[e]]
			if at.group != group {
				at.next, at.group = at.next+1, group
			}
			if c.to[e] = at.next - 1; c.symbols[e] == text.End {
				c.to[e] = c.Start
			}
		}
	}
}

// absorbEnds adds the absorbing state </s>, and leads each end there.
func (c *Chain) absorbEnds(states *contexts) {
	end := State(c.Len())
	c.add(end, 1)
	c.endRow()
	c.symbols, states.hasEnd = append(c.symbols, text.End), true
	for e, symbol := range c.symbols {
		if symbol == text.End {
			c.to[e] = end
		}
	}
}

// unpad drops the contexts that reach back beyond the start of a stream, and leads its end to its first full context or nowhere.
// Merged counts hold several streams, and so several first contexts.
func (c *Chain) unpad(states *contexts, absorb bool) {
	old, oldSymbols, oldStates, k := c.graph, c.symbols, *states, states.length
	padded := func(i State) bool { return k > 0 && oldStates.of(i)[k-1] == text.Begin }
	renamed, firsts := make([]State, old.Len()+1), []State{}
	for i := range State(old.Len()) {
		if renamed[i+1] = renamed[i] + 1; padded(i) {
			to, _ := old.Row(i)
			renamed[i+1], firsts = renamed[i], append(firsts, slices.DeleteFunc(slices.Clone(to), padded)...)
		}
	}
	c.graph, c.symbols, c.silent, states.words = newGraph(old.Len(), len(old.to)), nil, text.End, states.words[:0:0]
	add := func(to State, weight float64, symbol text.ID) {
		c.add(renamed[to], weight)
		c.symbols = append(c.symbols, symbol)
	}
	for i := range State(old.Len()) {
		if padded(i) {
			continue
		}
		for e := old.start[i]; e < old.start[i+1]; e++ {
			switch {
			case oldSymbols[e] != text.End:
				add(old.to[e], old.p[e], oldSymbols[e])
			case !absorb:
				for _, first := range firsts {
					add(first, 1/float64(len(firsts)), text.End)
				}
			case old.degree(i) == 1 && k > 0:
				add(i, 1, oldStates.of(i)[0])
			}
		}
		c.endRow()
		states.words = append(states.words, oldStates.of(i)...)
	}
	if states.sorted = c.Len(); len(firsts) > 0 {
		c.Start = renamed[firsts[0]]
	}
}

// contexts names the states of a lifted chain.
type contexts struct {
	text.Lexicon
	length int
	words  []text.ID // length for each state, the latest first
	sorted int       // the states that have words
	hasEnd bool      // one more follows them, </s>
}

func (c *contexts) of(i State) []text.ID { return c.words[int(i)*c.length:][:c.length] }

func (c *contexts) Name(i State) string {
	if int(i) == c.sorted {
		return c.Vocabulary.Word(text.End)
	}
	words := slices.Clone(c.of(i))
	if begin := slices.Index(words, text.Begin); begin >= 0 {
		words = words[:begin+1]
	}
	slices.Reverse(words)
	return c.Join(words)
}

// Find reads name as the text was read. Of too many words it takes the last, and too few start a sequence.
func (c *contexts) Find(name string) (State, bool) {
	if name == c.Vocabulary.Word(text.End) {
		return State(c.sorted), c.hasEnd
	}
	var words []text.ID
	for k, part := range strings.Split(strings.TrimPrefix(name, c.Vocabulary.Word(text.Begin)), c.Vocabulary.Word(text.Unknown)) {
		ids, err := c.Tokenize(part)
		if err != nil {
			return 0, false
		} else if k > 0 {
			words = append(words, text.Unknown)
		}
		words = append(words, ids...)
	}
	slices.Reverse(words)
	words = append(words, slices.Repeat([]text.ID{text.Begin}, c.length)...)[:c.length]
	i, found := sort.Find(c.sorted, func(i int) int { return slices.Compare(words, c.of(State(i))) })
	return State(i), found
}
