package kneserney

import (
	"cmp"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/mmap"
)

// gatherer takes the findings in the order of the parts. It alone changes the survey and the unigrams.
type gatherer struct {
	*estimator
	manifests *job.File
	fixed     int64 // memory
	surveyor  surveyor
	findings  findings
	numbers   []int32
}

func (g *gatherer) take(i int, f *findings) error {
	part := g.parts[i]
	if g.Next = i + 1; !part.Wide {
		if err := g.closeTo(len(part.Context)); err != nil {
			return err
		}
		return g.recordPart(i, f)
	}
	err := g.closeTo(len(part.Context) - 1)
	g.Open = append(g.Open, &wide{Part: i})
	return err
}

// closeTo surveys the open contexts that are longer than length, all of whose parts have come.
func (g *gatherer) closeTo(length int) error {
	for len(g.Open) > length {
		w := g.Open[len(g.Open)-1]
		g.Open = g.Open[:len(g.Open)-1]
		if err := g.recordWide(w); err != nil {
			return err
		}
	}
	return nil
}

func (g *gatherer) recordPart(part int, f *findings) error {
	var (
		manifest []uint32
		text     int64
	)
	for i := range f.levels {
		manifest, text = append(manifest, f.levels[i].manifest...), text+f.levels[i].Text
	}
	g.MaxText = max(g.MaxText, text)
	if err := g.writeManifest(part, mmap.Bytes(manifest)); err != nil {
		return err
	}
	return g.record(part, f)
}

// recordWide surveys a wide context slice by slice. Its shape and its slots come with the last.
func (g *gatherer) recordWide(w *wide) error {
	var (
		whole shape
		text  int64
	)
	s, manifest := &g.surveyor, make([]uint32, manifestHead+g.buckets())
	w.index = wordIndex{}
	err := s.eachSlice(g.parts[w.Part].Context, &w.Rows, func() error {
		g.examine(s, &g.findings)
		f := &g.findings.levels[0]
		whole.add(s.shapes[0])
		addAll(manifest, f.manifest)
		if text += f.Text; !s.closes || len(f.shapes) == 0 {
			f.shapes, f.latest, f.Slots = f.shapes[:0], f.latest[:0], 0
		} else {
			f.shapes, f.Slots = appendShape(f.shapes[:0], &whole), trie.Slots(int(whole.rows))
		}
		return g.record(w.Part, &g.findings)
	})
	if err != nil {
		return err
	}
	manifest[0], manifest[1], manifest[2] = uint32(trie.Slots(int(whole.rows))), uint32(text), uint32(text>>32)
	rows := w.Rows
	if w.Rows = (extensions{}); s.levels[s.top].contexts[0].status >= padded { // the last pass has no use for its rows
		rows = extensions{}
	}
	g.MaxWide = max(g.MaxWide, int64(len(rows.Words)))
	aligning := make([]byte, 4*(len(manifest)%2))
	return g.writeManifest(w.Part, mmap.Bytes(manifest), aligning, mmap.Bytes(rows.Counts), mmap.Bytes(rows.Words))
}

func (g *gatherer) writeManifest(part int, pieces ...[]byte) error {
	start := g.ManifestBytes
	for _, data := range pieces {
		if err := g.manifests.Append(data, &g.ManifestBytes); err != nil {
			return err
		}
	}
	g.Manifests[part] = extent{start, g.ManifestBytes - start}
	return nil
}

func (g *gatherer) record(part int, f *findings) error {
	for i := range f.levels {
		if err := g.recordLevel(f.base+1+i, int(g.bucketOf[firstWord(g.parts[part])]), &f.levels[i]); err != nil {
			return err
		}
	}
	return g.contribute(&f.contribution)
}

func (g *gatherer) recordLevel(length, bucket int, f *levelFindings) error {
	g.Totals[length].add(f.totals)
	lane := g.lane(length, bucket)
	g.Slots[lane] += f.Slots
	// Unigrams make no requests of their own: each word that is a context stands in.
	if err := cmp.Or(g.Lanes.append(2*lane, f.shapes), g.request(lane, f.latest)); err != nil {
		return err
	}
	for b, requests := 0, f.requests; len(requests) > 0; b++ {
		n := f.manifest[manifestHead+b]
		if err := g.request(g.lane(length+1, b), requests[:n]); err != nil {
			return err
		}
		requests = requests[n:]
	}
	return nil
}

func (g *gatherer) request(lane int, words []text.ID) error {
	g.Requests[lane] += int64(len(words))
	return g.Lanes.append(2*lane+1, mmap.Bytes(words))
}

// contribute adds to the extensions of the longest open context.
func (g *gatherer) contribute(rows *extensions) error {
	if len(g.Open) == 0 {
		g.unigrams.add(rows)
		return nil
	}
	w := g.Open[len(g.Open)-1]
	if w.index.slots == nil { // it is new, or comes from a checkpoint
		w.index.addAll(nil, w.Rows.Words)
	}
	g.numbers = w.index.addAll(g.numbers, rows.Words)
	w.Rows.Words = w.index.ids
	w.Rows.Counts = append(w.Rows.Counts, make([]counts, len(w.Rows.Words)-len(w.Rows.Counts))...)
	for i, number := range g.numbers {
		sum := &w.Rows.Counts[number]
		sum.Adjusted, sum.Raw = sum.Adjusted+rows.Counts[i].Adjusted, sum.Raw+rows.Counts[i].Raw
	}
	_, err := g.env.Fit("estimating a context with this many next words", g.fixed, int64(len(w.Rows.Words))*wideMemory)
	return err
}
