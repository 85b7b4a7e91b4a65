package text

import (
	"bytes"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/markern/markern/compute/simd"
)

// Span is a word in a buffer that has slack after its end.
type Span struct{ Start, End uint32 }

// Missing stands for a word that is not in the vocabulary.
const Missing = ^ID(0)

const lookupBatch = 256

// prefixMasks[n] keeps the first n of 16 bytes.
var prefixMasks = func() (masks [17][2]uint64) {
	for n := range masks {
		masks[n] = [2]uint64{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

// prefix loads the first n bytes of b, at most 16, padded with zeros. Words hold no NUL, so that identifies a short one.
func prefix(b []byte, n uint32) (lo, hi uint64) {
	mask, b := &prefixMasks[simd.Select(n > 16, 16, n)], b[:16]
	return le.Uint64(b) & mask[0], le.Uint64(b[8:]) & mask[1]
}

func mix(lo, hi uint64) uint64 {
	a, b := bits.Mul64(lo^0x9e3779b97f4a7c15, hi^0xd6e8feb86659fd93)
	a, b = bits.Mul64(a^b, 0xa0761d6478bd642f)
	return a ^ b
}

// hashWord folds a word 16 bytes at a time. Stored indexes depend on it.
func hashWord(word []byte) uint64 {
	if len(word) <= 16 {
		var padded [16]byte
		copy(padded[:], word)
		return mix(le.Uint64(padded[:]), le.Uint64(padded[8:]))
	}
	hash, last := uint64(len(word)), word[len(word)-16:]
	for ; len(word) > 16; word = word[16:] {
		hash = mix(le.Uint64(word)^hash, le.Uint64(word[8:]))
	}
	return mix(le.Uint64(last)^hash, le.Uint64(last[8:]))
}

// LookupAll finds the id of each word, or Missing. It may run beside Add.
//
// A look-up is three dependent loads, each of which may miss the cache. Taking a batch
// through one step at a time lets the misses of each step be prefetched together.
func (v *Vocabulary) LookupAll(buffer []byte, words []Span, ids []ID) {
	v.growth.RLock()
	defer v.growth.RUnlock()
	var (
		hashes       [lookupBatch]uint64
		places, ends [lookupBatch]int
		doubtful     [lookupBatch]uint8
	)
	for len(words) > 0 {
		batch := words[:min(len(words), lookupBatch)]
		v.hashAll(buffer, batch, &hashes, &places)
		for i := range batch {
			ids[i], _ = v.candidate(hashes[i], places[i]/4)
			places[i] = offsetSize * int(simd.Select(ids[i] == Missing, 0, ids[i]))
		}
		simd.Prefetch(unsafe.Pointer(&v.offsets[0]), places[:len(batch)], 13)
		for i, at := range places[:len(batch)] {
			pair := v.offsets[at:][:16]
			places[i], ends[i] = int(le.Uint64(pair)&offsetMask), int(le.Uint64(pair[offsetSize:])&offsetMask)-1
		}
		simd.Prefetch(unsafe.Pointer(&v.spellings[0]), places[:len(batch)], 32)
		// Only a long word, or one that shares its hash bits with another, needs a second look.
		// In some languages that is every other word, so they are gathered without a branch.
		n := 0
		for i, w := range batch {
			length := w.End - w.Start
			lo, hi := prefix(buffer[w.Start:], length)
			knownLo, knownHi := prefix(v.spellings[places[i]:], length)
			differs := (lo ^ knownLo) | (hi ^ knownHi) | (uint64(ends[i]-places[i]) ^ uint64(length)) | uint64(length-1)>>4
			doubtful[uint8(n)] = uint8(i)
			n += simd.Bit(differs != 0) & simd.Bit(ids[i] != Missing)
		}
		for _, i := range doubtful[:n] {
			if word := buffer[batch[i].Start:batch[i].End]; !sameLongWord(word, v.spellings[places[i]:ends[i]]) {
				ids[i], _ = v.probe(word, hashes[i])
			}
		}
		words, ids = words[len(batch):], ids[len(batch):]
	}
}

// sameLongWord compares words of more than 16 bytes, with no branch on the exact length of most.
func sameLongWord(a, b []byte) bool {
	n := len(a)
	return n > 16 && n == len(b) && [16]byte(a) == [16]byte(b) && [16]byte(a[n-16:]) == [16]byte(b[n-16:]) && (n <= 32 || bytes.Equal(a, b))
}

// hashAll hashes a batch of words, and prefetches their home slots, whose byte offsets it leaves in places.
func (v *Vocabulary) hashAll(buffer []byte, batch []Span, hashes *[lookupBatch]uint64, places *[lookupBatch]int) {
	var long [lookupBatch]uint8
	n := 0
	for i, w := range batch {
		hashes[i], long[uint8(n)] = mix(prefix(buffer[w.Start:], w.End-w.Start)), uint8(i)
		places[i], n = 4*home(hashes[i], len(v.index)), n+simd.Bit(w.End-w.Start > 16)
	}
	for _, i := range long[:n] {
		hashes[i] = hashWord(buffer[batch[i].Start:batch[i].End])
		places[i] = 4 * home(hashes[i], len(v.index))
	}
	simd.Prefetch(unsafe.Pointer(&v.index[0]), places[:len(batch)], 8)
}

// addAll sets ids to the ids of words, adding those that are new.
func (v *Vocabulary) addAll(buffer []byte, words []Span, ids []ID) (err error) {
	var (
		hashes [lookupBatch]uint64
		places [lookupBatch]int
	)
	for i, w := range words {
		if i%lookupBatch == 0 {
			v.hashAll(buffer, words[i:min(len(words), i+lookupBatch)], &hashes, &places)
		}
		if ids[i], err = v.add(buffer[w.Start:w.End], hashes[i%lookupBatch]); err != nil {
			return err
		}
	}
	return nil
}

// Spelt is words laid end to end, each followed by a space. The zero value is ready for Spell.
type Spelt struct {
	// Text has at least 64 more bytes of capacity, so that a reader may copy in fixed sizes.
	Text []byte
	// Starts has the start of each word, and then the end of the last one's space.
	Starts []int
}

// Spell sets s to the words of ids, with their cache misses overlapped.
func (v *Vocabulary) Spell(s *Spelt, ids []ID) {
	var places, sizes [lookupBatch]int
	text, starts, at := s.Text, slices.Grow(s.Starts[:0], len(ids)+1)[:len(ids)+1], 0
	for first := 0; first == 0 || first < len(ids); first += lookupBatch {
		batch, room := ids[first:min(len(ids), first+lookupBatch)], 64
		for i, id := range batch {
			places[i] = offsetSize * int(id)
		}
		simd.Prefetch(unsafe.Pointer(&v.offsets[0]), places[:len(batch)], 13)
		for i, at := range places[:len(batch)] {
			pair := v.offsets[at:][:16]
			places[i] = int(le.Uint64(pair) & offsetMask)
			sizes[i] = int(le.Uint64(pair[offsetSize:])&offsetMask) - places[i]
			room += sizes[i]
		}
		simd.Prefetch(unsafe.Pointer(&v.spellings[0]), places[:len(batch)], 16)
		text = slices.Grow(text[:at], room)[:at+room]
		for i, size := range sizes[:len(batch)] {
			word := v.spellings[places[i]:]
			if *(*[16]byte)(text[at:]) = [16]byte(word); size > 16 {
				copy(text[at:], word[:size])
			}
			starts[first+i], at = at, at+size
		}
	}
	starts[len(ids)] = at
	s.Text, s.Starts = text[:at], starts
}
