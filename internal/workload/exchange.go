package workload

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"rdmascope/internal/verbs"
)

// One exchange proves all three operations, and tells which of them was wrong:
//
//  1. The client writes W into the server's window.
//  2. It sends S. The server replies with S xor the window, and leaves the complement of S in the window.
//  3. It reads the window.

// DefaultPort is where ping listens.
const DefaultPort = 7471

// MaxSize bounds a message, since a server pins three times that for any client that asks.
const MaxSize = 64 << 20

// greeting starts the private data of both sides. Its last byte is the version of the protocol.
const greeting = "rdmascope\x01"

// The ids of work requests.
const (
	recvID = iota + 1
	sendID
	writeID
	readID
)

func encodeRequest(size int) []byte {
	return binary.BigEndian.AppendUint32([]byte(greeting), uint32(size))
}

func decodeRequest(data []byte) (size int, ok bool) {
	rest, ok := bytes.CutPrefix(data, []byte(greeting))
	if !ok || len(rest) < 4 {
		return 0, false
	}
	size = int(binary.BigEndian.Uint32(rest))
	return size, size > 0 && size <= MaxSize
}

func encodeReply(window verbs.Remote) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64([]byte(greeting), window.Address), window.Key)
}

func decodeReply(data []byte) (window verbs.Remote, ok bool) {
	rest, ok := bytes.CutPrefix(data, []byte(greeting))
	if !ok || len(rest) < 12 {
		return window, false
	}
	return verbs.Remote{Address: binary.BigEndian.Uint64(rest), Key: binary.BigEndian.Uint32(rest[8:])}, true
}

// RandomBytes fills data so that stale or misplaced bytes cannot pass for it.
func RandomBytes(data []byte) []byte {
	var word [8]byte
	for i := 0; i < len(data); i += len(word) {
		binary.LittleEndian.PutUint64(word[:], rand.Uint64())
		copy(data[i:], word[:])
	}
	return data
}

// answer is the server's part of an exchange: step 2 above.
func answer(received, window, reply []byte) {
	subtle.XORBytes(reply, received, window)
	for i, b := range received {
		window[i] = ^b
	}
}

// verify checks on the client what an exchange brought back, and names the operation that corrupted it.
func verify(written, sent, reply, read []byte) *Failure {
	badReply, badRead := -1, -1
	for i := len(sent) - 1; i >= 0; i-- {
		if reply[i] != sent[i]^written[i] {
			badReply = i
		}
		if read[i] != ^sent[i] {
			badRead = i
		}
	}
	failure := func(step Step, what string, at int) *Failure {
		return &Failure{Step: step, Cause: WrongData, Text: fmt.Sprintf("%s completed, but byte %d of %d is wrong", what, at, len(sent))}
	}
	switch {
	case badReply >= 0 && badRead >= 0:
		return failure(StepSend, "the send", min(badReply, badRead))
	case badReply >= 0:
		return failure(StepWrite, "the RDMA write and the peer's reply", badReply)
	case badRead >= 0:
		return failure(StepRead, "the RDMA read", badRead)
	}
	return nil
}
