package nvmefailover

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"rdmascope/internal/check/checktest"
	"rdmascope/internal/check/result"
	"rdmascope/internal/check/shared/writes"
	"rdmascope/internal/child"
	"rdmascope/internal/event"
	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/input/tracetext"
	"rdmascope/internal/knownbug"
	"rdmascope/internal/linux/nvme"
	"rdmascope/internal/undo"
)

// kernel is how the NVMe host behaves once a path is cut. The zero value is a healthy one that resumes at once.
type kernel struct {
	resumesAfter         time.Duration
	whileCut, onceHealed nvme.State
	readBack             error
	tracesNothing        bool
	release              string
	logs                 []string
}

func (k kernel) run(t *testing.T) checktest.Result {
	h := checktest.NewHost(t)
	h.KnownBugs, h.Log.Lines = knownbug.All().In(cmp.Or(k.release, h.Report.Kernel)), k.logs
	recorded := eventtest.Bytes(t, "scenarios/nvme-outage.client.txt")
	h.Trace = func(sink event.Sink) {
		if k.tracesNothing {
			return
		}
		if _, err := tracetext.Read(bytes.NewReader(recorded), sink); err != nil {
			t.Error(err)
		}
	}
	h.Handlers = []child.Handler{
		connectPaths.Handle(func(context.Context, time.Duration) (disk, error) { return disk{Detection: 6 * time.Second}, nil }),
		readCutState.Handle(func(context.Context, child.None) (nvme.State, error) {
			if slices.Contains(h.Peer.Steps, "heal") {
				return cmp.Or(k.onceHealed, nvme.Live), nil
			}
			return cmp.Or(k.whileCut, nvme.Connecting), nil
		}),
		writes.Start.Handle(func(context.Context, writes.Target) (child.None, error) { return child.None{}, nil }),
		writes.Await.Handle(func(_ context.Context, window writes.Window) (time.Time, error) {
			return window.Since.Add(k.resumesAfter), nil
		}),
		writes.Verify.Handle(func(context.Context, child.None) (int, error) { return 7, k.readBack }),
	}
	got := h.Run(t, describe(func(*undo.Journal) (func() error, error) {
		return func() error { h.Peer.Steps = append(h.Peer.Steps, "disconnect"); return nil }, nil
	}))
	if !slices.Equal(h.Peer.Steps, []string{"cut", "heal", "disconnect"}) {
		t.Errorf("the check did %v", h.Peer.Steps)
	}
	return got
}

func TestAHostThatFailsOverWithinTheBoundPasses(t *testing.T) {
	got := kernel{resumesAfter: 9 * time.Second}.run(t).Want(result.Pass, "all 7 acknowledged writes read back")
	if measured := checktest.Measured[writes.Recovery](got); len(measured.Phases) != 4 || measured.RecoverySeconds != 9 || measured.BoundSeconds != 9 {
		t.Errorf("measured %+v", measured)
	}
}

func TestFailures(t *testing.T) {
	for says, k := range map[string]kernel{
		"writing did not go on in time": {resumesAfter: 10 * time.Second},
		"nothing failed over":           {whileCut: nvme.Live},
		"did not come back":             {onceHealed: nvme.Connecting},
		"block 3 holds other data":      {readBack: errors.New("block 3 holds other data")},
		"the trace shows no outage":     {tracesNothing: true},
	} {
		k.run(t).Want(result.Fail, says)
	}
}

func TestOnlyASecondTimeoutOnItsKernelExcusesLateness(t *testing.T) {
	const timeout = "nvme nvme0: I/O 0 QID 0 timeout"
	late := kernel{resumesAfter: 10 * time.Second, release: "6.1.195", logs: []string{timeout, timeout}}
	if got := late.run(t).Want(result.Pass, "10.0 s after the cut"); len(got.ExpectedFailures) != 1 {
		t.Errorf("the expected failures are %v", got.ExpectedFailures)
	}
	newer, once := late, late
	newer.release, once.logs = "6.12.122", []string{timeout}
	newer.run(t).Want(result.Fail, "had timed out twice")
	once.run(t).Want(result.Fail, "acknowledged after 10.0 s")
}

func TestAKernelThatWouldCrashIsSpared(t *testing.T) {
	h := checktest.NewHost(t)
	h.KnownBugs = knownbug.All().In("5.10.223")
	if got := h.Run(t, New()).Want(result.Skip, "can crash"); len(got.Spared) != 1 || len(h.Peer.Steps) > 0 {
		t.Errorf("it spared %v, and did %v", got.Spared, h.Peer.Steps)
	}
}
