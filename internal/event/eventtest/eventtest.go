// Package eventtest gives tests the recorded samples, and builds packets.
package eventtest

import (
	"encoding/binary"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
)

// checkout is the folder that holds go.mod. It is found before any test can change the working directory.
var checkout = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Path locates a file of internal/event/testdata.
func Path(name string) string { return filepath.Join(checkout, "internal/event/testdata", name) }

// Bytes reads a file of internal/event/testdata.
func Bytes(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(Path(name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Shared locates a sample that is too large to be kept here, or is someone else's. It skips the test if that is absent.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(checkout, "../shared/samples", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("needs ../shared/samples/%s beside the checkout", name)
	}
	return path
}

// Lines is a sink that keeps each event's text.
func Lines(into *[]string) event.Sink {
	return func(e *event.Event) { *into = append(*into, e.String()) }
}

// The two hosts of the packets built here.
func hosts(fromClient bool) (from, to netip.Addr) {
	from, to = netip.AddrFrom4([4]byte{192, 0, 2, 2}), netip.AddrFrom4([4]byte{192, 0, 2, 1})
	if !fromClient {
		return to, from
	}
	return from, to
}

// Transport is a packet from its base transport header on.
func Transport(opcode uint8, destQP, psn uint32, payload ...byte) []byte {
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{opcode, 0, 0xff, 0xff}, destQP), psn)
	return slices.Concat(header, payload, make([]byte, 4))
}

// MAD wraps a management datagram's data for QP 1.
func MAD(class ib.MADClass, method ib.MADMethod, attribute, status uint16, tid uint64, data []byte) []byte {
	mad := make([]byte, 256)
	copy(mad, []byte{1, byte(class), 2, byte(method)})
	binary.BigEndian.PutUint16(mad[4:], status)
	binary.BigEndian.PutUint64(mad[8:], tid)
	binary.BigEndian.PutUint16(mad[16:], attribute)
	copy(mad[24:], data)
	return Transport(0x64, 1, 0, slices.Concat([]byte{0x80, 1, 0, 0, 0, 0, 0, 1}, mad)...)
}

// At places bytes in a message.
type At map[int][]byte

// CM builds a message of the connection manager.
func CM(m ib.CMMessage, localID, remoteID uint32, fields At) []byte {
	data := make([]byte, 232)
	binary.BigEndian.PutUint32(data, localID)
	binary.BigEndian.PutUint32(data[4:], remoteID)
	for offset, value := range fields {
		copy(data[offset:], value)
	}
	return MAD(ib.ClassCM, ib.MethodSend, uint16(m), 0, 1, data)
}

// AddressHeader is rdma_cm's, from port 40000.
func AddressHeader(private ...byte) []byte {
	client, server := hosts(true)
	return slices.Concat([]byte{0, 0x40, 0x9c, 0x40}, make([]byte, 12), client.AsSlice(), make([]byte, 12), server.AsSlice(), private)
}

// ServiceID is rdma_cm's for a port.
func ServiceID(port uint16) []byte { return []byte{0, 0, 0, 0, 1, 6, byte(port >> 8), byte(port)} }

// The QP numbers in Request and Reply.
const (
	ClientQP = 17
	ServerQP = 34
)

// Request is a REQ with id 1 that allows two resends.
func Request(port uint16, private ...byte) []byte {
	return CM(ib.MsgREQ, 1, 0, At{8: ServiceID(port), 34: {ClientQP}, 50: {3<<4 | 7, 2 << 4}, 140: AddressHeader(private...)})
}

// Reply is the REP to Request, with id 2.
func Reply() []byte { return CM(ib.MsgREP, 2, 1, At{14: {ServerQP}}) }

// UDP puts a packet in a RoCE v2 datagram.
func UDP(transport []byte) []byte {
	return slices.Concat([]byte{0xc0, 0, 0x12, 0xb7, byte((len(transport) + 8) >> 8), byte(len(transport) + 8), 0, 0}, transport)
}

// IPv4 puts a packet in RoCE v2 over IPv4.
func IPv4(fromClient bool, transport []byte) []byte {
	from, to := hosts(fromClient)
	size := len(transport) + 28
	return slices.Concat([]byte{0x45, 0, byte(size >> 8), byte(size), 0, 0, 0x40, 0, 64, 17, 0, 0}, from.AsSlice(), to.AsSlice(), UDP(transport))
}

// Frame is one record of a capture.
type Frame struct {
	Time time.Duration
	Data []byte
}

// RawIP is the link type of bare IP packets.
const RawIP = 101

// PCAP builds a capture with times in nanoseconds.
func PCAP(order binary.AppendByteOrder, link uint32, frames ...Frame) []byte {
	b := order.AppendUint16(order.AppendUint16(order.AppendUint32(nil, 0xa1b23c4d), 2), 4)
	for _, n := range []uint32{0, 0, 1 << 16, link} {
		b = order.AppendUint32(b, n)
	}
	for _, f := range frames {
		for _, n := range []int{int(f.Time / time.Second), int(f.Time % time.Second), len(f.Data), len(f.Data)} {
			b = order.AppendUint32(b, uint32(n))
		}
		b = append(b, f.Data...)
	}
	return b
}
