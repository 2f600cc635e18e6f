// Package timelinetest gives tests the events of samples, and of traces and captures that they write.
package timelinetest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/input"
)

// Load decodes a recording or capture.
func Load(t testing.TB, data []byte) (events []event.Event) {
	t.Helper()
	summary, err := input.Read(bytes.NewReader(data), func(e *event.Event) {
		kept := *e
		if e.Packet != nil {
			packet := *e.Packet
			kept.Packet, kept.Path = &packet, slices.Clone(e.Path)
			if packet.CM != nil {
				body := *packet.CM
				body.PrivateData, packet.CM = slices.Clone(body.PrivateData), &body
			}
		}
		events = append(events, kept)
	})
	if err != nil || summary.Warnings != nil {
		t.Fatal(err, summary.Warnings)
	}
	return events
}

// Scenario loads a recorded scenario, or another sample by its path.
func Scenario(t testing.TB, name string) []event.Event {
	if !strings.Contains(name, "/") {
		name = "scenarios/" + name
	}
	return Load(t, eventtest.Bytes(t, name))
}

// Written makes a trace from steps, a second apart. An rdma_cm event is given as "NAME (code/status)".
func Written(t *testing.T, steps ...string) []event.Event {
	const id = ": cm.id=1 src=192.0.2.2:40000 dst=192.0.2.1:7471 tos=0 "
	var text strings.Builder
	for i, step := range steps {
		switch {
		case strings.HasSuffix(step, ")"):
			step = "cm_event_handler" + id + step
		case !strings.Contains(step, ":"):
			step += id
		}
		fmt.Fprintf(&text, "app-7 [000] %d.000000: %s\n", i+1, step)
	}
	return Load(t, []byte(text.String()))
}

// Sent is a packet and its direction.
type Sent struct {
	ByClient bool
	Packet   []byte
}

// Captured makes a capture of packets, 100 ms apart.
func Captured(t *testing.T, start time.Duration, packets ...Sent) []event.Event {
	var frames []eventtest.Frame
	for i, p := range packets {
		if p.Packet != nil { // else this capture missed it
			at := start + time.Duration(i)*100*time.Millisecond
			frames = append(frames, eventtest.Frame{Time: at, Data: eventtest.IPv4(p.ByClient, p.Packet)})
		}
	}
	return Load(t, eventtest.PCAP(binary.LittleEndian, eventtest.RawIP, frames...))
}
