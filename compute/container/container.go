// Package container is the envelope of every binary file that markern writes:
// a kind, a version, named sections and checksums.
//
// All numbers are little-endian. A file is, in order:
//
//	header     "\x89markern\x1a\r\n\x00", then the kind's tag (12 bytes, padded with zeros) and version (uint32)
//	sections   each at a multiple of 64, and followed by at least 16 zeros
//	checksums  a CRC-32C (uint32) for each 64 KiB page of the header and sections
//	directory  JSON: the kind's name, the length that the checksums cover, and each section's place
//	trailer    the lengths of the checksums and the directory (two uint64), and the CRC-32C of both (uint32)
//
// Opening checks the directory alone. Pages are checked when first used, so a large
// file opens at once and a damaged byte is never believed.
package container

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// Kind is one type of file.
type Kind struct {
	// Tag identifies the kind in the header, in at most 12 bytes.
	Tag string
	// Name is what messages call it, with its article: "a count file".
	Name string
	// Maker is the command that writes it: "ngramd count".
	Maker string
	// Version is the format that this program writes, and the newest that it reads.
	Version uint32
}

// Slack is how many readable bytes follow each section, so that its reader may load whole words.
const Slack = 16

const (
	magic       = "\x89markern\x1a\r\n\x00" // no start of it is UTF-8
	tagSize     = 12
	headerSize  = len(magic) + tagSize + 4
	trailerSize = 8 + 8 + 4
	alignment   = 64
	pageBits    = 16
	pageSize    = 1 << pageBits
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Checksum is the CRC-32C of data.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

type directory struct {
	Name     string           `json:"name"`
	Covered  int64            `json:"covered"`
	Sections map[string]place `json:"sections"`
}

type place struct {
	Offset int64 `json:"offset"`
	Size   int64 `json:"size"`
}

// Is tells whether a file that starts with head is a container, or was one before it was cut short or had a byte
// changed. Such a file must not pass for text.
func Is(head []byte) bool {
	wrong := 0
	for i, b := range head[:min(len(head), len(magic))] {
		if b != magic[i] {
			wrong++
		}
	}
	return len(head) > 0 && wrong <= min(1, len(head)/len(magic))
}

// Matches tells whether a file that starts with head is of this kind.
func (k Kind) Matches(head []byte) bool {
	return bytes.HasPrefix(head, k.header()[:len(magic)+tagSize])
}

func (k Kind) header() []byte {
	header := make([]byte, headerSize)
	copy(header, magic+k.Tag)
	le.PutUint32(header[len(magic)+tagSize:], k.Version)
	return header
}

func pages(covered int64) int64 { return (covered + pageSize - 1) >> pageBits }
