package text

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/markern/markern/mmap"
)

// MaxWords is the largest vocabulary.
const MaxWords = 1 << 31

const (
	offsetSize = 5 // bytes; room for a terabyte of spellings
	offsetMask = 1<<(8*offsetSize) - 1
	slack      = 16 // readable bytes after spellings and offsets, for loading whole words
)

var le = binary.LittleEndian

// Vocabulary numbers words in the order they were added. It takes about 12 bytes a
// word beside the spellings, off the Go heap, in the form that files store.
// Its methods are safe for concurrent use, except that Add excludes all others.
type Vocabulary struct {
	words     int
	spellings []byte   // each word, then a space
	offsets   []byte   // where each word starts, and the last one ends
	index     []uint32 // open addressing; 0 is empty, else hash bits above id+1
	idMask    uint32

	// Workers hold growth for reading while they look words up beside the one goroutine
	// that adds. Adding locks it only to move an array, and publishes through the index.
	growth               sync.RWMutex
	spellingMem, offsMem *mmap.Array[byte] // nil if the vocabulary is part of a file
	indexMem             *mmap.Array[uint32]
}

// NewVocabulary returns <unk>, <s> and </s>, followed by words, which must be valid tokens. Close it after use.
func NewVocabulary(words ...string) (*Vocabulary, error) {
	v := &Vocabulary{spellingMem: &mmap.Array[byte]{}, offsMem: &mmap.Array[byte]{}}
	for _, word := range append(markers[:], words...) {
		if _, err := v.Add([]byte(word)); err != nil {
			v.Close()
			return nil, err
		}
	}
	return v, nil
}

// Close frees the vocabulary's memory, unless it is part of a file.
func (v *Vocabulary) Close() {
	if v.spellingMem == nil {
		return
	}
	v.spellingMem.Free()
	v.offsMem.Free()
	v.indexMem.Free()
	v.words, v.spellings, v.offsets, v.index = 0, nil, nil, nil
}

// Len returns the number of ids, the three markers included.
func (v *Vocabulary) Len() int { return v.words }

// Size returns the bytes of memory in use.
func (v *Vocabulary) Size() int64 {
	return int64(v.offset(v.words) + offsetSize*v.words + 4*len(v.index))
}

func (v *Vocabulary) offset(i int) int { return int(le.Uint64(v.offsets[offsetSize*i:]) & offsetMask) }

// Bytes returns a view of a word. A space follows it in memory, and then at least 15 readable bytes.
func (v *Vocabulary) Bytes(id ID) []byte {
	return v.spellings[v.offset(int(id)) : v.offset(int(id)+1)-1]
}

// Lengths returns the bytes of each word and the space after it, up to 255.
func (v *Vocabulary) Lengths() []uint8 {
	lengths, start := make([]uint8, v.words), v.offset(0)
	for i := range lengths {
		end := v.offset(i + 1)
		lengths[i], start = uint8(min(end-start, 255)), end
	}
	return lengths
}

// Word returns a copy of a word.
func (v *Vocabulary) Word(id ID) string { return string(v.Bytes(id)) }

// Lookup returns the id of a word, or Unknown and false.
func (v *Vocabulary) Lookup(word []byte) (ID, bool) {
	if id, _ := v.probe(word, hashWord(word)); id != Missing {
		return id, true
	}
	return Unknown, false
}

// ID returns the id of a word, or Unknown.
func (v *Vocabulary) ID(word string) ID {
	id, _ := v.Lookup([]byte(word))
	return id
}

// Translate returns, for each id of v, the id of the same word in other, or Unknown.
func (v *Vocabulary) Translate(other *Vocabulary) []ID {
	ids := make([]ID, v.words)
	v.inBatches(func(first int, words []Span, buffer []byte) { other.LookupAll(buffer, words, ids[first:]) })
	for i, id := range ids {
		if id == Missing {
			ids[i] = Unknown
		}
	}
	return ids
}

func home(hash uint64, slots int) int { return int(hash >> 32 * uint64(slots) >> 32) }

// candidate returns the first entry from slot on that has the bits of hash, or Missing and an empty slot.
func (v *Vocabulary) candidate(hash uint64, slot int) (ID, int) {
	for ; ; slot++ {
		if slot == len(v.index) {
			slot = 0
		}
		if entry := atomic.LoadUint32(&v.index[slot]); (entry^uint32(hash))&^v.idMask == 0 || entry == 0 {
			return entry&v.idMask - 1, slot
		}
	}
}

// probe finds a word, or else returns Missing and the empty slot where it belongs.
func (v *Vocabulary) probe(word []byte, hash uint64) (id ID, slot int) {
	id, slot = v.candidate(hash, home(hash, len(v.index)))
	for id != Missing && !bytes.Equal(v.Bytes(id), word) {
		id, slot = v.candidate(hash, slot+1)
	}
	return id, slot
}

// Add returns the id of a word, giving it the next one if it is new.
// The word must not be empty, and must hold no ASCII white space or NUL.
func (v *Vocabulary) Add(word []byte) (ID, error) { return v.add(word, hashWord(word)) }

func (v *Vocabulary) add(word []byte, hash uint64) (ID, error) {
	used := 0
	if v.words > 0 {
		used = v.offset(v.words)
	}
	end := used + len(word) + 1
	if end+slack > len(v.spellings) || offsetSize*v.words+2*slack > len(v.offsets) || v.words >= len(v.index)/4*3 {
		if err := v.reserve(v.words+1, end); err != nil {
			return Unknown, err
		}
	}
	id, slot := v.probe(word, hash)
	if id != Missing {
		return id, nil
	}
	copy(v.spellings[used:], word)
	v.spellings[end-1] = ' '
	v.words++
	le.PutUint64(v.offsets[offsetSize*v.words:], uint64(end))
	atomic.StoreUint32(&v.index[slot], uint32(hash)&^v.idMask|uint32(v.words))
	return ID(v.words - 1), nil
}

// reserve makes room for this many words and bytes of spellings.
func (v *Vocabulary) reserve(words, size int) (err error) {
	if words > MaxWords {
		return fmt.Errorf("more than %d distinct words; give a list of words with --vocab", MaxWords)
	}
	v.growth.Lock()
	defer v.growth.Unlock()
	grow := func(a *mmap.Array[byte], need int) []byte {
		if need += 2 * slack; need > len(a.Data) {
			err = cmp.Or(err, a.Grow(max(4096, 2*need)))
		}
		return a.Data
	}
	v.spellings, v.offsets = grow(v.spellingMem, size), grow(v.offsMem, offsetSize*words)
	if err != nil || words <= len(v.index)/4*3 {
		return err
	}
	v.indexMem.Free() // first, since the spellings are enough to rebuild it
	if v.indexMem, v.idMask, err = v.buildIndex(min(max(256, 2*words), 1<<32-1)); err != nil {
		v.index = nil
		return err
	}
	v.index = v.indexMem.Data
	return nil
}

func indexMask(slots int) uint32 { return uint32(1<<bits.Len(uint(slots)) - 1) }

// buildIndex inserts the words in order, which leaves the early and so the frequent ones in their home slots.
func (v *Vocabulary) buildIndex(slots int) (*mmap.Array[uint32], uint32, error) {
	memory, err := mmap.Make[uint32](slots)
	if err != nil {
		return nil, 0, err
	}
	index, mask := memory.Data, indexMask(slots)
	built := &Vocabulary{index: index}
	v.inBatches(func(first int, words []Span, buffer []byte) {
		var (
			hashes [lookupBatch]uint64
			places [lookupBatch]int
		)
		built.hashAll(buffer, words, &hashes, &places)
		for i, hash := range hashes[:len(words)] {
			slot := places[i] / 4
			for index[slot] != 0 {
				if slot++; slot == slots {
					slot = 0
				}
			}
			index[slot] = uint32(hash)&^mask | uint32(first+i+1)
		}
	})
	return memory, mask, nil
}

// inBatches visits the words in order, as spans in a buffer.
func (v *Vocabulary) inBatches(visit func(first int, words []Span, buffer []byte)) {
	var words [lookupBatch]Span
	for first := 0; first < v.words; {
		n, base := 0, v.offset(first)
		for ; n < len(words) && first+n < v.words && v.offset(first+n)-base < 1<<31; n++ {
			words[n] = Span{uint32(v.offset(first+n) - base), uint32(v.offset(first+n+1) - 1 - base)}
		}
		visit(first, words[:n], v.spellings[base:])
		first += n
	}
}
