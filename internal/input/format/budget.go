package format

import (
	"context"
	"errors"
	"fmt"

	"rdmascope/internal/text"
)

// ErrLimit is wrapped by every refusal of an input for its size.
var ErrLimit = errors.New("the input is too large")

// Each allowance grows with the size of the input as it is stored. A thousand real dumps therefore fit, and a small
// file that claims or unpacks to gigabytes does not.
const (
	baseMemory, memoryPerByte, maxMemory       = 64 << 20, 512, 8 << 30
	baseUnpacked, unpackedPerByte, maxUnpacked = 256 << 20, 512, 16 << 30
	baseDecompressed, decompressedPerByte      = 1 << 30, 2048
)

// Budget bounds what reading all the inputs of one command may cost. The zero value is ready for use.
type Budget struct {
	// Context, if set, ends the reading when it is cancelled.
	Context context.Context

	stored, memory, unpacked, decompressed int64
}

// Stored counts n more bytes of input, as they lie on disk or arrive through a pipe.
func (b *Budget) Stored(n int64) { b.stored = min(b.stored+min(n, maxUnpacked), maxUnpacked) }

// Take claims n bytes of memory before they are allocated. A claim that fails takes nothing.
func (b *Budget) Take(n int64) error {
	return b.claim(&b.memory, n, min(baseMemory+memoryPerByte*b.stored, maxMemory), "needs more memory than")
}

// Memory is how much has been taken, for a later call of Rewind.
func (b *Budget) Memory() int64 { return b.memory }

// Rewind gives back all the memory that was taken since Memory returned mark.
func (b *Budget) Rewind(mark int64) { b.memory = mark }

// Release gives back n bytes of memory.
func (b *Budget) Release(n int64) { b.memory -= n }

// Unpack claims n bytes that are copied to a temporary file.
func (b *Budget) Unpack(n int64) error {
	return b.claim(&b.unpacked, n, min(baseUnpacked+unpackedPerByte*b.stored, maxUnpacked), "unpacks to more than")
}

// ReleaseUnpacked gives back n bytes that Unpack claimed.
func (b *Budget) ReleaseUnpacked(n int64) { b.unpacked -= n }

// Decompress claims n bytes that come out of a decompressor. They cost only time, so the limit is high.
func (b *Budget) Decompress(n int64) error {
	return b.claim(&b.decompressed, n, baseDecompressed+decompressedPerByte*b.stored, "decompresses to more than")
}

func (b *Budget) claim(used *int64, n, limit int64, exceeds string) error {
	if n < 0 || n > limit-*used {
		return fmt.Errorf("%w: it %s the limit of %s for %s of input; if it is genuine, unpack it first or name fewer files",
			ErrLimit, exceeds, text.Size(uint64(limit)), text.Size(uint64(b.stored)))
	}
	*used += n
	return nil
}

// Err is the context's error.
func (b *Budget) Err() error {
	if b.Context == nil {
		return nil
	}
	return b.Context.Err()
}
