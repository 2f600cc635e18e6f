package watch

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/opt"
	"rdmascope/internal/property"
	"rdmascope/internal/snapshot"
)

// The forms of Linux 6.12 and 6.1.
var leakForms = []string{`unreferenced object 0xffff888005a1c0c0 (size %d):
  comm "exe", pid 115, jiffies %d
  hex dump (first 32 bytes):
    00 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00  ................
  backtrace (crc 0):
    __kmalloc_noprof+0x13c/0x1f0
    rdma_connect_locked+0x3a1/0x5c2
`, `unreferenced object 0xffff888005a1c0c0 (size %d):
  comm "exe", pid 115, jiffies %d (age 7.104s)
  backtrace:
    [<00000000a1b2c3d4>] __kmalloc_noprof+0x13c/0x1f0
    [<000000001f2e3d4c>] rdma_connect_locked+0x3a1/0x5c2 [rdma_cm]
`}

func TestParseLeaks(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOf(rapid.IntRange(1, 1<<20)).Draw(t, "sizes")
		var text strings.Builder
		for _, size := range sizes {
			fmt.Fprintf(&text, rapid.SampledFrom(leakForms).Draw(t, "form"), size, 4294900000+size)
		}
		leaks, err := parseLeaks(text.String())
		if err != nil || len(leaks) != len(sizes) {
			t.Fatalf("got %v, %v", leaks, err)
		}
		for i, leak := range leaks {
			if leak.Size != sizes[i] || leak.Allocated != Jiffies(4294900000+sizes[i]) || !slices.Equal(leak.Stack, []string{"__kmalloc_noprof", "rdma_connect_locked"}) {
				t.Fatalf("got %+v", leak)
			}
		}
	})
	if _, err := parseLeaks("unreferenced object of a new kind\n"); err == nil {
		t.Error("an unknown form was taken for no leak")
	}
}

func FuzzParseLeaks(f *testing.F) {
	f.Add(fmt.Sprintf(leakForms[0], 96, 1))
	f.Fuzz(func(t *testing.T, text string) {
		if leaks, err := parseLeaks(text); err == nil && len(leaks) != strings.Count("\n"+text, "\nunreferenced object") {
			t.Fatalf("found %d", len(leaks))
		}
	})
}

func TestAnEndedThreadsObjectsStillHaveTheirProcess(t *testing.T) {
	const living = 7
	objects := []snapshot.Object{
		{Kind: snapshot.KindCMID, ID: 1, CMID: &snapshot.CMID{LQPN: opt.Of[uint32](17)}},
		{Kind: snapshot.KindQP, ID: 17, PDN: opt.Of[uint32](3)},
		{Kind: snapshot.KindPD, ID: 3, CTXN: opt.Of[uint32](0)},
		{Kind: snapshot.KindContext, ID: 0, PID: living},
		{Kind: snapshot.KindPD, ID: 4, CTXN: opt.Of[uint32](1), PID: 8},
	}
	if left := withoutOwner(objects, func(tid uint32) bool { return tid == living }); len(left) != 1 || left[0].ID != 4 {
		t.Errorf("got %+v", left)
	}
}
