package ring

import (
	"encoding/binary"
	"io"
	"math/bits"
	"os"

	"rdmascope/internal/linux/proc"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// Sizes of and offsets in struct siw_sqe, siw_rqe and siw_cqe.
const (
	siwSendEntry       = 120
	siwReceiveEntry    = 112
	siwCompletionEntry = 32
	siwCQControl       = 8
	siwFlags           = 8
	siwOpcode          = 11
	siwRKey            = 12
	siwCompletionQP    = 24
	siwValid           = 1
)

// ReadSiw reads one process's rings on one siw device. The error is the last of those that could not be read.
func ReadSiw(memory io.ReaderAt, mappings []proc.Mapping) (rings []snapshot.Ring, failed error) {
	for _, m := range mappings {
		if data, err := Copy(at(m), memory); err != nil {
			failed = err
		} else {
			rings = append(rings, decodeSiw(at(m), data))
		}
	}
	return rings, failed
}

// decodeSiw counts the entries marked valid: siw's rings have no indexes.
func decodeSiw(ring snapshot.Ring, data []byte) snapshot.Ring {
	if len(data) < siwSendEntry || isZero(data[:siwCompletionEntry]) {
		return ring
	}
	entrySize, room := siwSendEntry, len(data)
	ring.Role = snapshot.SendRing
	// Where a completion has its QP's number, the others have an address or a key.
	if qp := binary.NativeEndian.Uint64(data[siwCompletionQP:]); qp != 0 && qp < 1<<24 {
		ring.Role, entrySize, room = snapshot.CompletionRing, siwCompletionEntry, room-siwCQControl
	} else if data[siwOpcode] == 0 && u32(data, siwRKey) == 0 {
		ring.Role, entrySize = snapshot.ReceiveRing, siwReceiveEntry
	}
	capacity := 1 << (bits.Len(uint(room/entrySize)) - 1)
	if len(data) > os.Getpagesize() {
		ring.Capacity = opt.Of(uint32(capacity))
	}
	for i := range capacity {
		flags := uint16(data[i*entrySize+siwFlags])
		if ring.Role != snapshot.CompletionRing {
			flags = binary.NativeEndian.Uint16(data[i*entrySize+siwFlags:])
		}
		ring.Outstanding += uint32(flags & siwValid)
	}
	return ring
}
