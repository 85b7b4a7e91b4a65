package kneserney

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/markern/markern/compute/cluster"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/mmap"
)

// Spread is the estimator as the steps of a cluster job. Each task runs one pass over a range:
//
//	survey   a range of shards
//	settle   one task adds the surveys up, and lays the output out
//	shuffle  a range of lanes
//	write    the shards that it surveyed, straight to their place in the output
//	join     one task writes the few bytes where tasks meet, and ends the file
type Spread struct {
	Options
	Counts *ngram.Spread
	Tasks  int
	ARPA   bool
	// Report gets the results in the last step.
	Report func(*cluster.Task, ngram.Result, Result) error
}

// Steps returns the steps that follow those of Counts.
func (s Spread) Steps() []cluster.Step {
	step := func(name string, tasks int, run func(context.Context, *cluster.Task, *estimator) error) cluster.Step {
		return cluster.Step{Name: name, Tasks: tasks, Run: func(ctx context.Context, t *cluster.Task) error {
			counts, err := s.Counts.Open(t)
			if err != nil {
				return err
			}
			defer counts.Close()
			e := newEstimator(t.Workspace, counts, s.Options)
			defer e.unigrams.free()
			return run(ctx, t, e)
		}}
	}
	return []cluster.Step{
		step("survey", s.Tasks, s.survey), step("settle", 1, s.settle), step("shuffle", s.Tasks, s.shuffle),
		step("write", s.Tasks, s.write), step("join", 1, s.join),
	}
}

// spreadBucket is the most records of a bucket, about a gigabyte of work. It cannot follow a node's memory, since all must agree.
const spreadBucket = 1 << 26

// cuts returns n+1 places that divide weights about evenly, among those that may be cut at.
func cuts(n, first, end int, weight func(int) int64, may func(int) bool) []int {
	var total, before int64
	for i := first; i < end; i++ {
		total += weight(i)
	}
	places := []int{first}
	for i := first; i < end; i++ {
		for may(i) && len(places) < n && float64(before) >= float64(total)*float64(len(places))/float64(n) {
			places = append(places, i)
		}
		before += weight(i)
	}
	return append(places, slices.Repeat([]int{end}, n+1-len(places))...)
}

func (s Spread) partCuts(e *estimator) []int {
	return cuts(s.Tasks, 1, len(e.parts), func(i int) int64 { return int64(e.parts[i].Records) },
		func(i int) bool { return i == 1 || firstWord(e.parts[i]) != firstWord(e.parts[i-1]) })
}

func (s Spread) laneCuts(e *estimator) []int {
	return cuts(s.Tasks, 0, len(e.Requests), func(lane int) int64 { return e.Requests[lane] }, func(int) bool { return true })
}

func (s Spread) survey(ctx context.Context, t *cluster.Task, e *estimator) error {
	if err := e.prepare(t.Workspace, spreadBucket); err != nil {
		return err
	}
	bounds := s.partCuts(e)
	e.Next = bounds[t.Index]
	return e.runSurvey(ctx, bounds[t.Index+1])
}

// settlement is what the later steps need beside the joint survey.
type settlement struct {
	Lanes, Manifests []int64       // where each survey's file starts among them all
	Starts           []outputState // of each writing task, and the end
}

const draftName = "output"

func (s Spread) settle(_ context.Context, t *cluster.Task, e *estimator) error {
	settled, errTrack := job.Track[settlement](t.Workspace, "settlement")
	unigrams, errFile := t.Workspace.File("unigrams")
	if err := cmp.Or(errTrack, errFile, e.prepare(t.Workspace, spreadBucket)); err != nil {
		return err
	}
	var before [][]totals // the totals of the surveys before each, and of all
	for i, first := range s.partCuts(e) {
		start := e.startOutput(nil)
		copy(start.Read, e.Requests)
		if start.Next = e.unigramSlices() + first - 1; i == 0 { // the first task also has the unigrams
			start.Next = 0
		}
		settled.Starts, before = append(settled.Starts, start), append(before, slices.Clone(e.Totals))
		if i < s.Tasks {
			settled.Lanes, settled.Manifests = append(settled.Lanes, e.Lanes.Size), append(settled.Manifests, e.ManifestBytes)
			if err := e.absorb(t, i); err != nil {
				return err
			}
		}
	}
	e.settle()
	f, err := s.format(t.Workspace, draftName, e)
	if err != nil {
		return err
	}
	places, err := f.lay()
	if err != nil {
		return err
	}
	for i := range settled.Starts {
		start := &settled.Starts[i]
		if start.Sections.Places = slices.Clone(places); i > 0 {
			before[i][0], before[i][0].Slots = e.Totals[0], e.Totals[0].Rows+1
		}
		for length, total := range before[i] {
			start.Slots[length] = total.Slots
			start.Sections.Places[length] += f.bits(length+1, total)
		}
		clear(start.Read[:min(e.buckets(), len(start.Read))]) // unigrams take no answers
	}
	return e.saveUnigrams(unigrams)
}

// absorb adds the survey of a task to e's, as if e had gone on to make it.
func (e *estimator) absorb(t *cluster.Task, task int) error {
	ws, err := t.Open("survey", task)
	if err != nil {
		return err
	}
	other, errTrack := job.Track[survey](ws, "survey")
	file, errFile := ws.File("unigrams")
	if err := cmp.Or(errTrack, errFile); err != nil {
		return err
	}
	for length, total := range other.Totals {
		e.Totals[length].add(total)
	}
	for lane, extents := range other.Lanes.Extents {
		for _, at := range extents {
			e.Lanes.Extents[lane] = append(e.Lanes.Extents[lane], extent{e.Lanes.Size + at.Offset, at.Size})
		}
	}
	for part, at := range other.Manifests {
		if at.Size > 0 {
			e.Manifests[part] = extent{e.ManifestBytes + at.Offset, at.Size}
		}
	}
	addAll(e.Requests, other.Requests)
	addAll(e.Slots, other.Slots)
	e.Lanes.Size, e.ManifestBytes = e.Lanes.Size+other.Lanes.Size, e.ManifestBytes+other.ManifestBytes
	e.MaxWide, e.MaxText = max(e.MaxWide, other.MaxWide), max(e.MaxText, other.MaxText)
	adjusted, raw := e.unigrams.adjusted.Data, e.unigrams.raw.Data
	at := other.UnigramCopy * int64(4*len(adjusted)+8*len(raw))
	return cmp.Or(addStored(adjusted, file, at), addStored(raw, file, at+4*int64(len(adjusted))))
}

func addAll[T int64 | uint32 | uint64](sums, more []T) {
	for i, n := range more {
		sums[i] += n
	}
}

// addStored adds to sums as many numbers from a place in a file.
func addStored[T uint32 | uint64](sums []T, file io.ReaderAt, at int64) error {
	buffer := make([]T, min(len(sums), 1<<15))
	for part := range slices.Chunk(sums, 1<<15) {
		n, err := file.ReadAt(mmap.Bytes(buffer[:len(part)]), at)
		if err != nil {
			return err
		}
		addAll(part, buffer[:len(part)])
		at += int64(n)
	}
	return nil
}

func (s Spread) format(ws *job.Workspace, name string, e *estimator) (format, error) {
	draft, err := ws.Draft(name)
	if err != nil || s.ARPA {
		return e.format(draft, nil), err
	}
	w, err := container.NewWriter(draft, trie.Kind)
	return e.format(draft, w), err
}

// joined reads the file called name of each task of a step as one.
func (s Spread) joined(t *cluster.Task, step, name string, start func(task int) (start, offset int64)) (job.Joined, error) {
	all := make(job.Joined, s.Tasks)
	for i := range all {
		ws, err := t.Open(step, i)
		if err != nil {
			return nil, err
		}
		all[i].Start, all[i].Offset = start(i)
		if all[i].File, err = ws.File(name); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// settled takes up what the step settle left.
type settled struct {
	*settlement
	ws     *job.Workspace
	result Result
}

func (s Spread) resume(t *cluster.Task, e *estimator, needsUnigrams bool) (r settled, err error) {
	if r.ws, err = t.Open("settle", 0); err != nil {
		return r, err
	}
	unigrams, errFile := r.ws.File("unigrams")
	r.settlement, err = job.Track[settlement](r.ws, "settlement")
	if err := cmp.Or(err, errFile, e.prepare(r.ws, spreadBucket)); err != nil {
		return r, err
	}
	if needsUnigrams || e.dropsUnigrams() {
		if err := e.unigrams.transfer(unigrams.ReadAt, e.UnigramCopy); err != nil {
			return r, err
		}
	}
	r.result = e.settle()
	return r, nil
}

func (s Spread) shuffle(ctx context.Context, t *cluster.Task, e *estimator) error {
	r, err := s.resume(t, e, false)
	if err != nil {
		return err
	}
	if e.Lanes.stored, err = s.joined(t, "survey", "lanes", func(i int) (int64, int64) { return r.Lanes[i], 0 }); err != nil {
		return err
	}
	f, err := s.format(r.ws, draftName, e)
	if err != nil {
		return err
	}
	bounds := s.laneCuts(e)
	return e.runShuffle(ctx, f.answerWidth(), bounds[t.Index], bounds[t.Index+1])
}

func (s Spread) write(ctx context.Context, t *cluster.Task, e *estimator) error {
	r, err := s.resume(t, e, true)
	if err != nil {
		return err
	}
	f, err := s.format(r.ws, draftName, e)
	if err != nil {
		return err
	}
	// The shufflers wrote at the places that one file would have.
	lanes, answers, width := s.laneCuts(e), e.answerStarts(), f.answerWidth()
	var errs [3]error
	e.manifests, errs[0] = s.joined(t, "survey", "manifests", func(i int) (int64, int64) { return r.Manifests[i], 0 })
	e.answers, errs[1] = s.joined(t, "shuffle", "answers", func(i int) (int64, int64) {
		at := 4 * int64(width) * answers[lanes[i]]
		return at, at
	})
	e.firsts, errs[2] = s.joined(t, "shuffle", "firsts", func(i int) (int64, int64) {
		at := e.firstsAt(lanes[i]/e.buckets()+1, e.Buckets[lanes[i]%e.buckets()], width)
		return at, at
	})
	seams, errTrack := job.Track[[]seam](t.Workspace, "seams")
	if err := cmp.Or(errs[0], errs[1], errs[2], errTrack); err != nil {
		return err
	}
	rows, err := f.open()
	if err != nil {
		return err
	}
	defer rows.Close()
	start, end := &r.Starts[t.Index], r.Starts[t.Index+1]
	*seams = cutSeams(start.Sections.Places, end.Sections.Places)
	if err := e.runOutput(ctx, f, seamed{rows, *seams}, start, end.Next); err != nil {
		return err
	}
	return e.out.Plain().Sync()
}

func (s Spread) join(ctx context.Context, t *cluster.Task, e *estimator) error {
	r, err := s.resume(t, e, false)
	if err = cmp.Or(err, t.Adopt(t.From("settle", 0, draftName))); err != nil {
		return err
	}
	f, err := s.format(t.Workspace, t.OutputName(), e)
	if err != nil {
		return err
	}
	if _, err := f.lay(); err != nil { // again, for a model file's directory
		return err
	}
	for i := range s.Tasks {
		seams, err := cluster.State[[]seam](t, "write", i, "seams")
		if err != nil {
			return err
		}
		if err := sew(e.out.Plain(), seams); err != nil {
			return err
		}
	}
	if err := f.commit(ctx); err != nil {
		return err
	}
	return s.Report(t, e.counts.Result(), r.result)
}
