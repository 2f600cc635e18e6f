// Package ring reads the work and completion rings that rxe and siw share with a process, from that process's memory.
// The layouts are those of include/uapi/rdma/rdma_user_rxe.h and siw-abi.h. A mapping does not say what it is, so a
// ring's role is told from its entries, and for one never used from its place among the others.
//
// A hardware driver's mappings are device registers. Callers must pass none.
package ring

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"rdmascope/internal/text"

	"rdmascope/internal/linux/proc"
	"rdmascope/internal/snapshot"
)

func u32(b []byte, offset int) uint32 { return binary.NativeEndian.Uint32(b[offset:]) }

func isZero(b []byte) bool { return !slices.ContainsFunc(b, func(c byte) bool { return c != 0 }) }

// Copy copies a ring, which holds keys and inline data.
func Copy(r snapshot.Ring, memory io.ReaderAt) ([]byte, error) {
	const largest = 256 << 20
	if r.Size > largest {
		return nil, fmt.Errorf("the ring at %#x is over the limit of %s", r.Address, text.Size(largest))
	}
	data := make([]byte, r.Size)
	if _, err := memory.ReadAt(data, int64(r.Address)); err != nil {
		return nil, fmt.Errorf("read the ring at %#x: %w", r.Address, err)
	}
	return data, nil
}

func at(m proc.Mapping) snapshot.Ring {
	return snapshot.Ring{Address: m.Start, Size: m.End - m.Start, Role: snapshot.UnusedRing}
}
