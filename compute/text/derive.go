package text

// StreamOf views ids in memory as a stream. It needs no Close.
func StreamOf(lexicon Lexicon, ids []ID) *Stream {
	return &Stream{Lexicon: lexicon, IDs: ids, borrowed: true, release: func(int, int) {}}
}

// Narrow returns the lexicon that reading with limits would have given, from one that was read without and how
// often its ids occur. Close its vocabulary after use.
func (l Lexicon) Narrow(limits Limits, frequencies []uint64) (narrow Lexicon, err error) {
	all := l.Vocabulary
	if limits.List != "" {
		listed := &Stream{Lexicon: Lexicon{Settings: l.Settings}}
		if listed.Vocabulary, err = NewVocabulary(); err != nil {
			return narrow, err
		}
		defer listed.Vocabulary.Close()
		if err := listed.takeList(limits.List); err != nil {
			return narrow, err
		}
		counts := make([]uint64, listed.Vocabulary.Len())
		for id, ours := range all.Translate(listed.Vocabulary) {
			counts[ours] += frequencies[id]
		}
		all, frequencies, l.Limit = listed.Vocabulary, counts, listed.Limit
	}
	if limits.byFrequency() {
		l.Limit = cutByFrequency
	}
	l.Vocabulary, _, err = limits.keep(all, frequencies)
	return l, err
}

// Without returns the documents of r that other does not hold.
func (r Ranges) Without(other Ranges) Ranges {
	if len(r) == 0 {
		r = Ranges{{0, 1<<63 - 1}}
	}
	for _, hole := range other {
		var left Ranges
		for _, part := range r {
			for _, side := range []Range{{part.From, min(part.To, hole.From)}, {max(part.From, hole.To), part.To}} {
				if side.From < side.To {
					left = append(left, side)
				}
			}
		}
		r = left
	}
	return r
}
