package ring

import (
	"encoding/binary"
	"io"
	"math/bits"
	"os"

	"rdmascope/internal/linux/proc"
	"rdmascope/internal/opt"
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
func ReadSiw(memory io.ReaderAt, mappings []proc.Mapping) (rings []Ring, failed error) {
	for _, m := range mappings {
		if data, err := at(m).Bytes(memory); err != nil {
			failed = err
		} else {
			rings = append(rings, decodeSiw(at(m), data))
		}
	}
	return rings, failed
}

// decodeSiw counts the entries marked valid: siw's rings have no indexes.
func decodeSiw(ring Ring, data []byte) Ring {
	if len(data) < siwSendEntry || isZero(data[:siwCompletionEntry]) {
		return ring
	}
	entrySize, room := siwSendEntry, len(data)
	ring.Role = Send
	// Where a completion has its QP's number, the others have an address or a key.
	if qp := binary.NativeEndian.Uint64(data[siwCompletionQP:]); qp != 0 && qp < 1<<24 {
		ring.Role, entrySize, room = Completion, siwCompletionEntry, room-siwCQControl
	} else if data[siwOpcode] == 0 && u32(data, siwRKey) == 0 {
		ring.Role, entrySize = Receive, siwReceiveEntry
	}
	capacity := 1 << (bits.Len(uint(room/entrySize)) - 1)
	if len(data) > os.Getpagesize() {
		ring.Capacity = opt.Of(uint32(capacity))
	}
	for i := range capacity {
		flags := uint16(data[i*entrySize+siwFlags])
		if ring.Role != Completion {
			flags = binary.NativeEndian.Uint16(data[i*entrySize+siwFlags:])
		}
		ring.Outstanding += uint32(flags & siwValid)
	}
	return ring
}
