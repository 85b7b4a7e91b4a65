package text

import (
	"math/bits"
	"sync/atomic"
)

// span is a word in a buffer that has slack after its end.
type span struct{ start, end uint32 }

// missing stands for a word that is not in the vocabulary.
const missing = ^ID(0)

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
	mask, b := &prefixMasks[min(n, 16)], b[:16]
	return le.Uint64(b) & mask[0], le.Uint64(b[8:]) & mask[1]
}

func mix(lo, hi uint64) uint64 {
	a, b := bits.Mul64(lo^0x9e3779b97f4a7c15, hi^0xd6e8feb86659fd93)
	a, b = bits.Mul64(a^b, 0xa0761d6478bd642f)
	return a ^ b
}

// hashWord folds a word 16 bytes at a time. Stored indexes depend on it.
func hashWord(word []byte) (hash uint64) {
	for ; len(word) > 16; word = word[16:] {
		hash = mix(le.Uint64(word)^hash, le.Uint64(word[8:]))
	}
	var padded [16]byte
	copy(padded[:], word)
	return mix(le.Uint64(padded[:])^hash, le.Uint64(padded[8:]))
}

// lookupAll finds the id of each word, or missing. It may run beside Add.
//
// A look-up is three dependent loads, each of which may miss the cache. Taking a batch
// through one step at a time, without branches, lets the misses overlap. That settles
// the short words in their home slots; the rest then find most of their lines in cache.
func (v *Vocabulary) lookupAll(buffer []byte, words []span, ids []ID) {
	v.growth.RLock()
	defer v.growth.RUnlock()
	var (
		hashes, differences [lookupBatch]uint64
		starts              [lookupBatch]int
	)
	index, spellings := v.index, v.spellings
	for len(words) > 0 {
		batch := words[:min(len(words), lookupBatch)]
		for i, w := range batch {
			hashes[i] = mix(prefix(buffer[w.start:], w.end-w.start))
		}
		for i := range batch {
			ids[i] = max(atomic.LoadUint32(&index[home(hashes[i], len(index))])&v.idMask, 1) - 1
		}
		for i, w := range batch {
			starts[i] = v.offset(int(ids[i]))
			length := w.end - w.start
			differences[i] = uint64(v.offset(int(ids[i])+1)-1-starts[i]) ^ uint64(length) | uint64(length-1)>>4
		}
		for i, w := range batch {
			lo, hi := prefix(buffer[w.start:], w.end-w.start)
			knownLo, knownHi := prefix(spellings[starts[i]:], w.end-w.start)
			differences[i] |= lo ^ knownLo | (hi ^ knownHi)
		}
		for i, w := range batch {
			if differences[i] == 0 {
				continue
			}
			word, hash := buffer[w.start:w.end], hashes[i]
			if len(word) > 16 {
				hash = hashWord(word)
			}
			id, _, found := v.probe(word, hash)
			if ids[i] = id; !found {
				ids[i] = missing
			}
		}
		words, ids = words[len(batch):], ids[len(batch):]
	}
}
