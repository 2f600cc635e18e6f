package workload

import (
	"bytes"
	"net/netip"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
	"rdmascope/internal/verbs"
)

func TestOneWrongByteIsFoundAndBlamed(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 100).Draw(t, "size")
		broken, at := rapid.SampledFrom([]Step{"", StepWrite, StepSend, StepRead}).Draw(t, "step"), rapid.IntRange(0, size-1).Draw(t, "at")
		carry := func(step Step, data []byte) []byte {
			if data = bytes.Clone(data); step == broken {
				data[at] ^= rapid.ByteMin(1).Draw(t, "bits")
			}
			return data
		}
		written, sent, reply := RandomBytes(make([]byte, size)), RandomBytes(make([]byte, size)), make([]byte, size)
		window := carry(StepWrite, written)
		answer(carry(StepSend, sent), window, reply)
		if failure := verify(written, sent, reply, carry(StepRead, window)); (failure == nil) != (broken == "") || failure != nil && failure.Step != broken {
			t.Fatalf("got %v", failure)
		}
	})
}

func FuzzPrivateData(f *testing.F) {
	f.Add(encodeRequest(4096))
	f.Add(encodeReply(verbs.Remote{Address: 1, Key: 2}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if size, ok := decodeRequest(data); ok && (size > MaxSize || !bytes.HasPrefix(data, encodeRequest(size))) {
			t.Fatalf("got size %d", size)
		}
		if window, ok := decodeReply(data); ok && !bytes.HasPrefix(data, encodeReply(window)) {
			t.Fatalf("got %v", window)
		}
	})
}

func TestResolveAddress(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.1": "192.0.2.1:7471", "192.0.2.1:9": "192.0.2.1:9", "2001:db8::1": "[2001:db8::1]:7471", "[2001:db8::1]": "[2001:db8::1]:7471",
		"[fe80::1%eth0]:9": "[fe80::1%eth0]:9", "::ffff:192.0.2.1": "192.0.2.1:7471",
	} {
		if got, err := ResolveAddress(t.Context(), text, AnyFamily, DefaultPort); err != nil || got != netip.MustParseAddrPort(want) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"192.0.2.1:70000", "192.0.2.1:", "2001:db8::1"} {
		if got, err := ResolveAddress(t.Context(), text, IPv4, DefaultPort); err == nil {
			t.Errorf("%s: got %v", text, got)
		}
	}
}
