package solve

import (
	"time"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/mmap"
)

// panelWidth is a multiple of the sides of both precisions' tiles.
const panelWidth = 768

// Lower stores the lower triangle of a matrix in half the memory of a square: panel p holds panelWidth columns,
// from its diagonal block down.
type Lower[T blas.Float] struct {
	n      int
	panels []blas.Matrix[T]
}

// LowerBytes returns the size of a Lower of order n.
func LowerBytes[T blas.Float](n int) int64 {
	return int64(n) * int64(n+min(n, panelWidth)) / 2 * int64(blas.Size[T]())
}

func newLower[T blas.Float](r *Run, n int) *Lower[T] {
	l, free := &Lower[T]{n: n}, Alloc[T](r, 1, n*(n+min(n, panelWidth))/2).Data
	for first := 0; first < n; first += panelWidth {
		panel := blas.View(n-first, min(panelWidth, n-first), free)
		l.panels, free = append(l.panels, panel), free[len(panel.Data):]
	}
	return l
}

// Store computes the lower triangle of k.
func Store[T blas.Float](r *Run, k Tiles[T]) *Lower[T] {
	n, _ := k.Dims()
	l := newLower[T](r, n)
	l.fill(r, k, 0)
	return l
}

// fill computes the panels from first on.
func (l *Lower[T]) fill(r *Run, k Tiles[T], first int) {
	blocks := l.blocks(first, panelWidth)
	r.Each(len(blocks), func(_, i int) {
		b := blocks[i]
		fill(l.rows(b.panel, b.from, b.to), k, b.from, b.panel*panelWidth)
	})
}

// A block is some rows of one panel.
type block struct{ panel, from, to int }

// blocks cuts the panels from first on into their diagonal blocks and, below those, blocks of the given height.
func (l *Lower[T]) blocks(first, height int) (blocks []block) {
	for p := first; p < len(l.panels); p++ {
		below := p*panelWidth + l.panels[p].Cols
		blocks = append(blocks, block{p, p * panelWidth, below})
		for i := below; i < l.n; i += height {
			blocks = append(blocks, block{p, i, min(l.n, i+height)})
		}
	}
	return blocks
}

// rows returns the part of a panel that lies in rows from to to−1 of the matrix.
func (l *Lower[T]) rows(panel, from, to int) blas.Matrix[T] {
	return l.panels[panel].RowRange(from-panel*panelWidth, to-panel*panelWidth)
}

// Dims returns the shape.
func (l *Lower[T]) Dims() (rows, cols int) { return l.n, l.n }

// Tile returns a view of a tile on or below the diagonal.
func (l *Lower[T]) Tile(scratch blas.Matrix[T], row, col int) blas.Matrix[T] {
	return l.rows(col/panelWidth, row, row+scratch.Rows).ColRange(col%panelWidth, col%panelWidth+scratch.Cols)
}

// Cholesky factors K + diag(shift) = L·Lᵀ. It returns nil if some pivot keeps less than the share floor of its
// diagonal element, so that the matrix is not safely positive definite in this precision.
func Cholesky[T blas.Float](r *Run, k Tiles[T], shift func(i int) float64, floor float64) *Lower[T] {
	n, _ := k.Dims()
	l := Store(r, k)
	least := make([]float64, n)
	for i := range n {
		element := &l.rows(i/panelWidth, i, i+1).Data[i%panelWidth]
		*element += T(shift(i))
		least[i] = floor * float64(*element)
	}
	cube := func(panel int) int { return pow3(max(0, n-panel*panelWidth)) / 3 }
	phase, end := r.Begin("Cholesky", cube(0), "flops")
	defer end()
	saved := newSavedPanels[T](r, l)
	for p := 0; p < len(l.panels) && r.Err() == nil; p++ {
		if !saved.load(p) && !l.factorPanel(r, p, least[p*panelWidth:]) {
			return nil
		}
		saved.save(p + 1)
		l.update(r, p, max(p+1, *saved.done))
		phase.Add(int64(cube(p) - cube(p+1)))
	}
	return l
}

func pow3(n int) int { return n * n * n }

func (l *Lower[T]) factorPanel(r *Run, p int, least []float64) bool {
	panel := l.panels[p]
	diagonal, below := panel.RowRange(0, panel.Cols), panel.RowRange(panel.Cols, panel.Rows)
	if !blas.Potrf(diagonal) {
		return false
	}
	for i := range diagonal.Rows {
		if pivot := float64(diagonal.At(i, i)); pivot*pivot < least[i] {
			return false
		}
	}
	r.Spans(below.Rows, 256, func(_, from, to int) { blas.Trsm(blas.RightTransposed, diagonal, below.RowRange(from, to)) })
	return true
}

// update subtracts a finished panel's share from the panels from first on. Tall blocks pack their operands
// least, so they are as tall as leaves several for each thread.
func (l *Lower[T]) update(r *Run, done, first int) {
	left := len(l.panels) - first
	blocks := l.blocks(first, panelWidth*max(1, min(8, left*left/(16*r.Env.Threads))))
	r.Each(len(blocks), func(_, i int) {
		b := blocks[i]
		target, top := l.rows(b.panel, b.from, b.to), b.panel*panelWidth
		across := l.rows(done, top, top+target.Cols)
		if b.from == top {
			blas.Syrk(blas.NT, -1, across, 1, target)
		} else {
			blas.Gemm(blas.NT, -1, l.rows(done, b.from, b.to), across, 1, target)
		}
	})
}

// Solve overwrites each row v with the solution of L·Lᵀ·x = v.
func (l *Lower[T]) Solve(r *Run, wide Vectors) { l.substitute(r, wide, true) }

// substitute solves Lᵀ·x = v for each row v, with v first divided by L if both.
func (l *Lower[T]) substitute(r *Run, wide Vectors, both bool) {
	all := new(buffer[T]).narrow(r, wide)
	r.Spans(all.Rows, max(4, count(all.Rows, r.Env.Threads)), func(_, from, to int) {
		v := all.RowRange(from, to)
		parts := func(p int) (diagonal, below, own, later blas.Matrix[T]) {
			panel, next := l.panels[p], p*panelWidth+l.panels[p].Cols
			return panel.RowRange(0, panel.Cols), panel.RowRange(panel.Cols, panel.Rows), v.ColRange(p*panelWidth, next), v.ColRange(next, l.n)
		}
		for p := 0; p < len(l.panels) && both; p++ {
			diagonal, below, own, later := parts(p)
			blas.Trsm(blas.RightTransposed, diagonal, own)
			blas.Gemm(blas.NT, -1, own, below, 1, later)
		}
		for p := len(l.panels) - 1; p >= 0; p-- {
			diagonal, below, own, later := parts(p)
			blas.Gemm(blas.NN, -1, later, below, 1, own)
			blas.Trsm(blas.Right, diagonal, own)
		}
		blas.Copy(wide.RowRange(from, to), v)
	})
}

// savedPanels keeps the finished panels of a long factorisation in a scratch file. A resumed one reads them back,
// and repeats only their updates of the unfinished panels.
type savedPanels[T blas.Float] struct {
	run        *Run
	lower      *Lower[T]
	done       *int // the panels in the file
	name       string
	checkpoint func()
	started    time.Time
}

func newSavedPanels[T blas.Float](r *Run, l *Lower[T]) *savedPanels[T] {
	s := &savedPanels[T]{run: r, lower: l, started: time.Now()}
	s.done, s.name, s.checkpoint = resumable[int](r)
	return s
}

func (s *savedPanels[T]) transfer(p int, move func(*job.File, []byte, int64) (int, error)) {
	file, err := s.run.Workspace.File(s.name)
	if err == nil {
		offset := int64(p) * panelWidth * int64(2*s.lower.n-(p-1)*panelWidth) / 2 * int64(blas.Size[T]())
		_, err = move(file, mmap.Bytes(s.lower.panels[p].Data), offset)
	}
	s.run.Fail(err)
}

func (s *savedPanels[T]) load(p int) bool {
	if p < *s.done {
		s.transfer(p, (*job.File).ReadAt)
	}
	return p < *s.done
}

// save writes nothing until the factorisation has proved long.
func (s *savedPanels[T]) save(finished int) {
	if s.name == "" || time.Since(s.started) < s.run.Env.CheckpointInterval() {
		return
	}
	for ; *s.done < finished && s.run.Err() == nil; *s.done++ {
		s.transfer(*s.done, (*job.File).WriteAt)
	}
	s.checkpoint()
}
