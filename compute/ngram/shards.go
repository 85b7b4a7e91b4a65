package ngram

import (
	"context"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/mmap"
)

const (
	maxShards   = 1024
	bufferBytes = 512 // that a worker gathers for a shard before it takes the lock
)

// shard is one range of keys. Workers fill its part of the arena under its lock.
type shard[K key] struct {
	lock   sync.Mutex
	keys   []K
	filled int
	_      [24]byte // a cache line each
}

func (s *shard[K]) take(keys []K) {
	s.lock.Lock()
	room := s.keys[s.filled:]
	s.filled += len(keys)
	s.lock.Unlock()
	copy(room[:len(keys)], keys)
}

// load is the records that one sort takes.
type load struct {
	pieces int
	// fill returns the keys of a piece, in the space of p.
	fill func(piece int, p *packer) ([]uint64, error)
	// costly asks for the keys to be kept between the two passes over them, in place of being made again.
	costly bool
	// lo and hi bound the keys, if they are set.
	lo, hi []text.ID
}

// sortLoad puts the keys of a load into the arena in order, and returns them.
func (c *counter) sortLoad(ctx context.Context, in load) ([]uint64, error) {
	return map[int]func(context.Context, *counter, load) ([]uint64, error){
		1: sortAs[[1]uint64], 2: sortAs[[2]uint64], 3: sortAs[[3]uint64], 4: sortAs[[4]uint64], 5: sortAs[[5]uint64],
		6: sortAs[[6]uint64], 8: sortAs[[8]uint64], 12: sortAs[[12]uint64], 17: sortAs[[17]uint64],
	}[c.width](ctx, c, in)
}

func sortAs[K key](ctx context.Context, c *counter, in load) ([]uint64, error) {
	r := c.shardRadix(in)
	workers := min(c.workers, in.pieces)
	packers, scatterers := make([]*packer, workers), make([]*scatterer[K], workers)
	shards := make([]shard[K], r.buckets)
	for i := range workers {
		packers[i], scatterers[i] = &packer{layout: c.layout}, newScatterer(r, shards)
	}
	pass := func(visit func(worker, piece int) error) error {
		const together = 32 // pieces, so that a worker reads its input in long strides
		return job.ForEach(ctx, workers, (in.pieces+together-1)/together, func(worker, i int) error {
			for piece := i * together; piece < min((i+1)*together, in.pieces); piece++ {
				if err := visit(worker, piece); err != nil {
					return err
				}
			}
			return nil
		})
	}
	// Measuring first lets the shards lie end to end, so that sorting each sorts the whole.
	keys, err := newKeySupply[K](in, packers, c.capacity)
	if err != nil {
		return nil, err
	}
	defer keys.kept.Free()
	if err := pass(func(worker, piece int) error { return keys.visit(worker, piece, scatterers[worker].measure) }); err != nil {
		return nil, err
	}
	arena, total := mmap.Cast[K](mmap.Bytes(c.arena.Data)), 0
	parts := make([]unsorted[K], len(shards))
	for i := range shards {
		start := total
		for _, s := range scatterers {
			total, s.held[i] = total+s.held[i], 0
		}
		shards[i].keys = arena[start:total:total]
		parts[i] = unsorted[K]{shards[i].keys, r.field}
	}
	if err := pass(func(worker, piece int) error { return keys.visit(worker, piece, scatterers[worker].scatter) }); err != nil {
		return nil, err
	}
	keys.kept.Free()
	for _, s := range scatterers {
		s.flush()
	}
	giant := max(min(total/(4*c.workers), 1<<20), 2*fewKeys)
	return c.arena.Data[:total*c.width], sortShards(ctx, c.layout, c.workers, giant, parts)
}

// keySupply gives the keys of each piece of a load twice. Costly ones wait in the room that sorting may need later.
type keySupply[K key] struct {
	load
	packers []*packer
	kept    *mmap.Array[K]
	used    atomic.Int64
	byPiece [][]K
}

func newKeySupply[K key](in load, packers []*packer, capacity int) (s *keySupply[K], err error) {
	if s = (&keySupply[K]{load: in, packers: packers}); in.costly {
		s.byPiece = make([][]K, in.pieces)
		s.kept, err = mmap.Make[K](capacity)
	}
	return s, err
}

func (s *keySupply[K]) visit(worker, piece int, visit func([]K)) error {
	if s.costly && s.byPiece[piece] != nil {
		visit(s.byPiece[piece])
		return nil
	}
	packed, err := s.fill(piece, s.packers[worker])
	keys := mmap.Cast[K](mmap.Bytes(packed))
	if visit(keys); s.costly {
		end := int(s.used.Add(int64(len(keys))))
		s.byPiece[piece] = s.kept.Data[end-len(keys) : end]
		copy(s.byPiece[piece], keys)
	}
	return err
}

// shardRadix shards by the latest word of the context or, if the bounds fix that, by the first field that they leave open.
func (c *counter) shardRadix(in load) radix {
	field, lo, hi := 0, uint64(0), uint64(c.limit-1)
	if in.lo != nil {
		for in.hi != nil && field < c.fields-1 && in.lo[field] == in.hi[field] {
			field++
		}
		lo = uint64(in.lo[field])
	}
	if in.hi != nil {
		hi = uint64(in.hi[field])
	}
	return c.radix(field, lo, hi, min(maxShards, 4*in.pieces+2))
}

// scatterer is one worker's private buffers, one for each shard.
type scatterer[K key] struct {
	radix
	shards  []shard[K]
	buffers []K
	size    int // of each buffer
	held    []int
}

func newScatterer[K key](r radix, shards []shard[K]) *scatterer[K] {
	var k K
	size := max(8, bufferBytes/(8*len(k)))
	return &scatterer[K]{r, shards, make([]K, size*len(shards)), size, make([]int, len(shards))}
}

func (s *scatterer[K]) measure(keys []K) {
	r, held := s.radix, s.held
	for i := range keys {
		held[r.digit(unsafe.Pointer(&keys[i]))]++
	}
}

func (s *scatterer[K]) scatter(keys []K) {
	r, held, buffers, size := s.radix, s.held, s.buffers, s.size
	for i := range keys {
		d := int(r.digit(unsafe.Pointer(&keys[i])))
		buffers[d*size+held[d]] = keys[i]
		if held[d]++; held[d] == size {
			s.shards[d].take(buffers[d*size : (d+1)*size])
			held[d] = 0
		}
	}
}

func (s *scatterer[K]) flush() {
	for d, n := range s.held {
		s.shards[d].take(s.buffers[d*s.size:][:n])
	}
}
