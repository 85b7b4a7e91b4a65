package trie

import "github.com/markern/markern/compute/text"

// Locate finds the slot of the row of each n-gram, or -1. Each is length ids, and one starts at every stride of grams.
func (m *Model) Locate(b *Batch, grams []text.ID, stride, length int, slots []int64) {
	for len(slots) > 0 {
		n := min(len(slots), BatchSize)
		m.locateBatch(b, grams, stride, length, slots[:n])
		slots, grams = slots[n:], grams[min(len(grams), n*stride):]
	}
}

func (m *Model) locateBatch(b *Batch, grams []text.ID, stride, length int, slots []int64) {
	var column [BatchSize]text.ID
	found := b.probes[:len(slots)]
	for i := range found {
		slots[i], found[i].at, found[i].word = -1, int64(grams[i*stride])*m.tables[0].width, int32(i)
	}
	for position := range length {
		live := b.live[:len(found)]
		for i := 0; position > 0 && i < len(live); i++ {
			live[i] = query{m.context(&m.tables[position-1], found[i].at, column[found[i].word]), found[i].word}
		}
		for i := range slots {
			column[i] = grams[i*stride+position]
		}
		if m.setWords(b, column[:len(slots)]); position > 0 {
			found = m.findAll(b, &m.tables[position], live)
		}
	}
	perSlot := 1 / float64(m.tables[length-1].width) // a division would cost as much as a probe
	for _, p := range found {
		slots[p.word] = int64(float64(p.at)*perSlot + 0.5)
	}
}

// Lower finds the slot of each n-gram of an order without its oldest word, or -1, and the log10 probability
// of that suffix's last word after its others. Nearly all suffixes have rows, which spares scoring them.
func (m *Model) Lower(b *Batch, grams []text.ID, order int, slots []int64, logProbs []float32) {
	m.Locate(b, grams[min(1, len(grams)):], order, order-1, slots)
	t := &m.tables[order-2]
	for i, slot := range slots {
		if slot >= 0 {
			logProbs[i] = t.prob(slot * t.width)
		} else {
			m.Conditionals(b, grams[i*order+1:], order-1, logProbs[i:i+1], make([]uint8, 1))
		}
	}
}

// Conditionals sets logProbs to that of the last word of each n-gram after the others, and matched to the length of the row that gave it.
func (m *Model) Conditionals(b *Batch, grams []text.ID, length int, logProbs []float32, matched []uint8) {
	var (
		ids     [BatchSize]text.ID
		scores  [BatchSize]float32
		lengths [BatchSize]uint8
		state   [32]Context
	)
	for first := 0; first < len(logProbs); {
		n := min(len(logProbs)-first, BatchSize/(length+1))
		for i := range n {
			ids[i*(length+1)] = Break
			copy(ids[i*(length+1)+1:], grams[(first+i)*length:][:length])
		}
		m.ScoreAll(b, state[:len(m.tables)-1], ids[:n*(length+1)], scores[:], lengths[:])
		for i := range n {
			logProbs[first+i], matched[first+i] = scores[i*(length+1)+length], lengths[i*(length+1)+length]
		}
		first += n
	}
}
