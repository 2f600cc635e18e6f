package link

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"

	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/ib"
	"rdmascope/internal/lab/wire"
)

var toSecond = []byte{2, 0, 0, 0, 0, 2}

func frameOf(message ib.CMMessage) []byte {
	return slices.Concat(toSecond, make([]byte, macSize), []byte{8, 0}, eventtest.IPv4(true, eventtest.CM(message, 1, 2, nil)))
}

func TestDropLosesOneChosenMessage(t *testing.T) {
	var pcap bytes.Buffer
	l := New(&pcap)
	first, ourFirst := net.Pipe()
	second, ourSecond := net.Pipe()
	l.Attach(net.HardwareAddr{2, 0, 0, 0, 0, 1}, ourFirst)
	l.Attach(toSecond, ourSecond)
	if _, err := l.Change(wire.LinkChange{Action: wire.LinkDrop, Message: "REP"}); err != nil {
		t.Fatal(err)
	}
	for _, message := range []ib.CMMessage{ib.MsgREQ, ib.MsgREP, ib.MsgRTU, ib.MsgREP} {
		frame := frameOf(message)
		if _, err := first.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)); err != nil {
			t.Fatal(err)
		}
	}
	framed := make([]byte, 4+len(frameOf(ib.MsgREQ)))
	for _, want := range []string{"REQ", "RTU", "REP"} {
		_, err := io.ReadFull(second, framed)
		if got, _ := cmMessage(framed[4:]); err != nil || got != want {
			t.Fatalf("got %q, %v; want %s", got, err, want)
		}
	}
	state, _ := l.Change(wire.LinkChange{Action: wire.LinkStatus})
	if err := l.Close(); err != nil || state.Passed != 3 || state.Dropped != 1 || len(state.Drop) != 0 || pcap.Len() != 24+3*(16+len(framed)-4) {
		t.Errorf("got %+v, %v, and a capture of %d bytes", state, err, pcap.Len())
	}
}

func FuzzCMMessage(f *testing.F) {
	f.Add(frameOf(ib.MsgDREQ))
	f.Fuzz(func(t *testing.T, frame []byte) {
		if _, ok := cmMessage(frame); ok && !bytes.Contains(frame, []byte{0x12, 0xb7}) {
			t.Fatal("a frame without RoCE's port holds a message")
		}
	})
}
