// Package event is the one model of what a trace or a capture says. The packages under input decode each format into it.
package event

import (
	"math"
	"net/netip"
	"time"
)

// NoTime is the Time of an event whose source shows none.
const NoTime = time.Duration(math.MinInt64)

// Unknown is a CPU, thread or process that the source does not show.
const Unknown = -1

// Task is the thread in which an event fired.
type Task struct {
	PID  int32 // the thread's id, as the kernel's traces use the word
	TGID int32 // its process
	Name string
}

// Event is one trace record or packet. A field that the source does not show is absent, not zero.
type Event struct {
	Kind Kind
	Time time.Duration // on the source's own clock
	CPU  int32
	Task Task

	Src, Dst netip.AddrPort
	Device   string
	GID      netip.Addr
	// Path and ReturnPath are the ports of a directed route.
	Path, ReturnPath []byte
	// Name and Text are all there is to an event of Kind Other. A Marker has Text too.
	Name, Text string
	// Packet is set for the kinds that come from a capture.
	Packet *Packet

	present [2]uint64
	numbers [numberFields]uint64
}

// Sink takes a source's events in order. Decoders reuse the event and its Packet: a sink copies what it keeps.
type Sink func(*Event)

// Reset makes e an empty event of the given kind.
func (e *Event) Reset(kind Kind) {
	e.Kind, e.Time, e.CPU, e.Task = kind, NoTime, Unknown, Task{PID: Unknown, TGID: Unknown}
	e.Src, e.Dst, e.Device, e.GID = netip.AddrPort{}, netip.AddrPort{}, "", netip.Addr{}
	e.Path, e.ReturnPath, e.Name, e.Text, e.Packet = nil, nil, "", "", nil
	e.present = [2]uint64{}
}

// Set stores a numeric field. Negative values are sign-extended.
func (e *Event) Set(f Field, value uint64) {
	e.numbers[f] = value
	e.present[f/64] |= 1 << (f % 64)
}

// Has reports whether the source showed a numeric field.
func (e *Event) Has(f Field) bool { return e.present[f/64]&(1<<(f%64)) != 0 }

// Uint gives a numeric field, or 0 where Has is false.
func (e *Event) Uint(f Field) uint64 {
	if !e.Has(f) {
		return 0
	}
	return e.numbers[f]
}

// Int is Uint for the signed fields.
func (e *Event) Int(f Field) int32 { return int32(e.Uint(f)) }

// Label is the event's name in the kernel.
func (e *Event) Label() string {
	if e.Kind == Other {
		return e.Name
	}
	return e.Kind.String()
}

// Address families as Linux numbers them.
const (
	afInet  = 2
	afInet6 = 10
)

// Sockaddr decodes a struct sockaddr_in or sockaddr_in6 of either byte order. Other families give the zero value.
func Sockaddr(b []byte) netip.AddrPort {
	if len(b) < 8 || b[0] != 0 && b[1] != 0 {
		return netip.AddrPort{}
	}
	port := uint16(b[2])<<8 | uint16(b[3])
	switch family := b[0] | b[1]; {
	case family == afInet:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(b[4:8])), port)
	case family == afInet6 && len(b) >= 24:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(b[8:24])), port)
	}
	return netip.AddrPort{}
}
