package ngram

import (
	"context"
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/mmap"
)

const (
	fewKeys    = 32   // are sorted by insertion
	maxBuckets = 4096 // keeps the counts in the L1 cache
)

// sorter is one worker's radix sort, most significant field first.
type sorter[K key] struct {
	*layout
	scratch []K
	ends    []int // a stack, with the buckets of each level of the recursion
}

func (s *sorter[K]) sort(keys []K, field int) {
	if len(keys) <= fewKeys {
		insertionSort(keys)
		return
	}
	top := len(s.ends)
	s.split(keys, s.scratch, field, s.sort)
	s.ends = s.ends[:top]
}

// split orders keys, which agree before field, by the first field in which they differ.
// It finishes the small buckets, and passes each other one to rest.
func (s *sorter[K]) split(keys, scratch []K, field int, rest func(keys []K, field int)) {
	r, differ := s.firstDifference(keys, field)
	if !differ {
		return
	}
	top := len(s.ends)
	s.ends = append(s.ends, make([]int, r.buckets)...)
	ends := s.ends[top:]
	for i := range keys {
		ends[r.digit(unsafe.Pointer(&keys[i]))]++
	}
	start := 0
	for d, n := range ends {
		ends[d], start = start, start+n
	}
	for i := range keys {
		at := &ends[r.digit(unsafe.Pointer(&keys[i]))]
		scratch[*at] = keys[i]
		*at++
	}
	copy(keys, scratch)
	// One insertion sort takes a whole stretch of small buckets, which saves a mispredicted loop for each.
	start, stretch := 0, 0
	for _, end := range ends {
		if end-start > fewKeys {
			insertionSort(keys[stretch:start])
			rest(keys[start:end], r.field)
			stretch = end
		}
		start = end
	}
	insertionSort(keys[stretch:])
}

// firstDifference finds the first field, from field on, in which keys differ, and its range.
func (s *sorter[K]) firstDifference(keys []K, field int) (r radix, differ bool) {
	for field < s.fields {
		n := min(57/s.bits, s.fields-field)
		w, lo, hi := s.window(field, n), ^uint64(0), uint64(0)
		for i := range keys {
			v := w.of(unsafe.Pointer(&keys[i]))
			lo, hi = min(lo, v), max(hi, v)
		}
		if field += n; lo != hi {
			later := (bits.Len64(lo^hi) - 1) / s.bits // fields of the window after the one that differs
			shift, mask := later*s.bits, uint64(1)<<s.bits-1
			return s.radix(field-1-later, lo>>shift&mask, hi>>shift&mask, min(2*len(keys), maxBuckets)), true
		}
	}
	return r, false
}

func insertionSort[K key](keys []K) {
	for i := 1; i < len(keys); i++ {
		if !less(&keys[i], &keys[i-1]) {
			continue
		}
		moving, j := keys[i], i
		for ; j > 0 && less(&moving, &keys[j-1]); j-- {
			keys[j] = keys[j-1]
		}
		keys[j] = moving
	}
}

func less[K key](a, b *K) bool {
	i := len(*a) - 1
	for i > 1 && (*a)[i] == (*b)[i] {
		i--
	}
	_, borrow := bits.Sub64((*a)[max(i-1, 0)], (*b)[max(i-1, 0)], 0)
	_, borrow = bits.Sub64((*a)[i], (*b)[i], borrow)
	return borrow != 0
}

// unsorted is keys that agree before field.
type unsorted[K key] struct {
	keys  []K
	field int
}

// sortShards sorts each shard. One of more than giant keys is only split, and its
// buckets are shared out in the next wave, so that no worker is left with most of the work.
func sortShards[K key](ctx context.Context, l *layout, workers, giant int, shards []unsorted[K]) error {
	scratch, err := mmap.Make[K](workers * giant)
	if err != nil {
		return err
	}
	defer scratch.Free()
	sorters := make([]sorter[K], workers)
	for i := range sorters {
		sorters[i] = sorter[K]{layout: l, scratch: scratch.Data[i*giant : (i+1)*giant]}
	}
	for len(shards) > 0 {
		slices.SortFunc(shards, func(a, b unsorted[K]) int { return len(b.keys) - len(a.keys) })
		var (
			lock sync.Mutex
			next []unsorted[K]
		)
		err := job.ForEach(ctx, workers, len(shards), func(worker, i int) error {
			s, shard := sorters[worker], shards[i] // a copy, so that workers share no cache line
			defer func() { sorters[worker].ends = s.ends[:0] }()
			if len(shard.keys) <= giant {
				s.sort(shard.keys, shard.field)
				return nil
			}
			large, err := mmap.Make[K](len(shard.keys))
			if err != nil {
				return err
			}
			defer large.Free()
			s.split(shard.keys, large.Data, shard.field, func(keys []K, field int) {
				lock.Lock()
				defer lock.Unlock()
				next = append(next, unsorted[K]{keys, field})
			})
			return nil
		})
		if shards = next; err != nil {
			return err
		}
	}
	return nil
}
