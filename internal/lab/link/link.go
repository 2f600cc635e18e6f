// Package link is the private network between guests. It relays their frames on the host, so that it can be made to
// misbehave under any guest kernel.
package link

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"rdmascope/internal/lab/wire"
)

const (
	// maxFrame is the largest that QEMU passes.
	maxFrame = 69632
	// queueLength is how many frames may wait for an adapter, or wait out a delay. More are dropped, as by a switch.
	queueLength = 1 << 16
	macSize     = 6
)

// Link is a switch with faults.
type Link struct {
	mu      sync.Mutex
	ports   []*port
	state   wire.LinkState
	capture *capture
	closed  chan struct{}
}

type port struct {
	mac   net.HardwareAddr
	conn  io.ReadWriteCloser
	queue chan delivery
}

type delivery struct {
	frame []byte
	due   time.Time
}

// New makes a link. pcap, if not nil, gets every frame that is passed on.
func New(pcap io.Writer) *Link {
	return &Link{capture: newCapture(pcap), closed: make(chan struct{})}
}

// Attach connects an adapter, in place of any that has the same address.
// conn carries QEMU's stream: each frame follows its length, in four big-endian bytes.
func (l *Link) Attach(mac net.HardwareAddr, conn io.ReadWriteCloser) {
	p := &port{mac: mac, conn: conn, queue: make(chan delivery, queueLength)}
	l.mu.Lock()
	if i := l.portWith(mac); i >= 0 {
		l.ports[i].conn.Close()
		l.ports[i] = p
	} else {
		l.ports = append(l.ports, p)
	}
	l.mu.Unlock()
	go l.receive(p)
	go l.deliver(p)
}

// portWith returns the index of the port with that address, or -1.
func (l *Link) portWith(mac net.HardwareAddr) int {
	return slices.IndexFunc(l.ports, func(p *port) bool { return slices.Equal(p.mac, mac) })
}

func (l *Link) receive(from *port) {
	for {
		var length [4]byte
		_, err := io.ReadFull(from.conn, length[:])
		size := binary.BigEndian.Uint32(length[:])
		if err != nil || size > maxFrame {
			return
		}
		framed := append(length[:], make([]byte, size)...)
		if _, err := io.ReadFull(from.conn, framed[len(length):]); err != nil {
			return
		}
		if size >= macSize {
			l.forward(from, framed)
		}
	}
}

func (l *Link) forward(from *port, framed []byte) {
	frame := framed[4:]
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.loses(frame) {
		l.state.Dropped++
		return
	}
	l.state.Passed++
	due := time.Now().Add(l.state.Delay)
	l.capture.add(frame, due)
	known := l.portWith(frame[:macSize])
	for i, to := range l.ports {
		if to != from && (known < 0 || known == i) && len(to.queue) < queueLength {
			to.queue <- delivery{framed, due}
		}
	}
}

func (l *Link) loses(frame []byte) bool {
	if l.state.Cut {
		return true
	}
	if message, ok := cmMessage(frame); ok {
		if i := slices.Index(l.state.Drop, message); i >= 0 {
			l.state.Drop = slices.Delete(l.state.Drop, i, i+1)
			return true
		}
	}
	return rand.Float64()*100 < l.state.LossPercent
}

func (l *Link) deliver(to *port) {
	for {
		select {
		case <-l.closed:
			return
		case d := <-to.queue:
			time.Sleep(time.Until(d.due))
			if _, err := to.conn.Write(d.frame); err != nil {
				return
			}
		}
	}
}

// Change applies a change, and returns the state after it.
func (l *Link) Change(change wire.LinkChange) (wire.LinkState, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch change.Action {
	case wire.LinkStatus:
	case wire.LinkCut:
		l.state.Cut = true
	case wire.LinkHeal:
		l.state = wire.LinkState{Passed: l.state.Passed, Dropped: l.state.Dropped}
	case wire.LinkDelay:
		l.state.Delay = change.Delay
	case wire.LinkLoss:
		l.state.LossPercent = change.LossPercent
	case wire.LinkDrop:
		l.state.Drop = append(l.state.Drop, change.Message)
	default:
		return wire.LinkState{}, fmt.Errorf("unknown link action %q", change.Action)
	}
	state := l.state
	state.Drop = append([]string{}, state.Drop...)
	return state, nil
}

// Close disconnects the adapters, and returns an error if the capture is incomplete.
func (l *Link) Close() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.closed)
	l.state.Cut = true
	for _, p := range l.ports {
		err = errors.Join(err, p.conn.Close())
	}
	return errors.Join(err, l.capture.err)
}
