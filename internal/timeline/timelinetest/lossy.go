package timelinetest

import (
	"math/rand/v2"
	"net/netip"
	"time"

	"rdmascope/internal/event"
)

// Lossy plays recordings again and again, as a host whose trace buffer overflows would show them.
type Lossy struct {
	Random *rand.Rand
	// Drop is the chance that an event is lost. If Announce is set, an event of Kind Lost takes its place.
	Drop     float64
	Announce bool
	// Now is the time of the last event played.
	Now time.Duration

	round uint16
}

// Play passes on the events, with other ids, threads and client addresses than in any earlier call.
func (l *Lossy) Play(events []event.Event, add event.Sink, advance func(now time.Duration)) {
	l.round++
	shift := l.Now + time.Second - events[0].Time
	for _, e := range events {
		e.Time += shift
		l.renumber(&e)
		if l.Random.Float64() < l.Drop {
			if !l.Announce {
				continue
			}
			at := e.Time
			e.Reset(event.Lost)
			e.Time = at
		}
		l.Now = max(l.Now, e.Time)
		advance(l.Now)
		add(&e)
	}
}

func (l *Lossy) renumber(e *event.Event) {
	// A tid holds a communication id with its bytes reversed, so the mask must read the same both ways.
	low, high := uint64(l.round&0xff), uint64(l.round>>8)
	mask := low<<24 | high<<16 | high<<8 | low
	for _, field := range []event.Field{event.CMID, event.LocalID, event.RemoteID, event.TID, event.RequestTID, event.QPNum} {
		if e.Uint(field) != 0 {
			e.Set(field, e.Uint(field)^mask)
		}
	}
	if e.Task.PID > 0 {
		e.Task.PID += int32(l.round) << 12
	}
	const firstClientPort = 32768
	for _, address := range []*netip.AddrPort{&e.Src, &e.Dst} {
		if address.Port() >= firstClientPort {
			*address = netip.AddrPortFrom(address.Addr(), address.Port()+l.round|firstClientPort)
		}
	}
}
