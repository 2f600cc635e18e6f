package unplug

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/check"
	"rdmascope/internal/check/checktest"
	"rdmascope/internal/check/result"
	"rdmascope/internal/child"
	"rdmascope/internal/linux/hotplug"
	"rdmascope/internal/undo"
)

// fakeKernel has a driver that detaches contexts. It records each step, and fails the one at failAt, counting from 1.
type fakeKernel struct {
	*checktest.Host
	failAt int
	heard  Heard

	mu    sync.Mutex
	steps []string
}

func newKernel(t *testing.T) *fakeKernel {
	k := &fakeKernel{Host: checktest.NewHost(t), heard: Heard{DeviceRemoval: true, DeviceFatal: true}}
	parameter := filepath.Join(k.Dir, detachParameter)
	if err := errors.Join(os.MkdirAll(filepath.Dir(parameter), 0o755), os.WriteFile(parameter, []byte("N\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	k.Handlers = []child.Handler{
		hold.Handle(func(context.Context, holdRequest) (child.None, error) { return child.None{}, k.step("hold") }),
		remove.Handle(func(context.Context, hotplug.Plan) (child.None, error) { return child.None{}, k.step("remove") }),
		release.Handle(func(context.Context, time.Duration) (Released, error) {
			return Released{Heard: k.heard, Calls: []Destroyed{{Call: "ibv_destroy_qp"}}}, k.step("release")
		}),
	}
	return k
}

func (k *fakeKernel) step(name string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.steps = append(k.steps, name)
	if len(k.steps) == k.failAt {
		return errors.New("the step broke")
	}
	return nil
}

func (k *fakeKernel) Prepare(p check.Port) (hotplug.Plan, error) {
	return hotplug.Plan{Device: p.Device, SoftType: p.SoftType}, nil
}

func (k *fakeKernel) RecordReplug(*undo.Journal, hotplug.Plan) (func() error, error) {
	return func() error { return k.step("bring back") }, nil
}

func (k *fakeKernel) WaitsForClose(int) bool                  { return false }
func (k *fakeKernel) HasReadyQP(context.Context, string) bool { return true }

func TestNothingButUndoingFollowsAFailedStep(t *testing.T) {
	healthy := newKernel(t)
	if got := checktest.Measured[Result](healthy.Run(t, describe(healthy)).Want(result.Pass, "2 removals")); !got.Unplugs[1].Detaches {
		t.Errorf("got %+v", got)
	}
	for i, step := range healthy.steps {
		k := newKernel(t)
		k.failAt = i + 1
		k.Run(t, describe(k)).Want(result.Fail, "the step broke")
		want := []string{"bring back"}
		if step == "bring back" {
			want = nil
		}
		if after := k.steps[i+1:]; !slices.Equal(after, want) {
			t.Errorf("after step %d (%s) failed, it did %q", i+1, step, after)
		}
	}
}

func TestNothingIsRemovedUnaskedOrInUse(t *testing.T) {
	for says, arrange := range map[string]func(*fakeKernel){
		"--disruptive":               func(k *fakeKernel) { k.Options.InLab = false },
		"needs root":                 func(k *fakeKernel) { k.NotRoot = true },
		"others are using it: rping": func(k *fakeKernel) { k.DeviceUsers = []string{"rping (7)"} },
	} {
		k := newKernel(t)
		arrange(k)
		k.Run(t, describe(k)).Want(result.Skip, says)
		if len(k.steps) > 0 {
			t.Errorf("%s: it did %q", says, k.steps)
		}
	}
}

func TestAHolderThatIsNotToldFails(t *testing.T) {
	k := newKernel(t)
	k.heard.DeviceRemoval = false
	k.Run(t, describe(k)).Want(result.Fail, "rxe0 was removed, but rdma_cm sent its user no DEVICE_REMOVAL")
	if tested := strings.Count(strings.Join(k.steps, " "), "release"); tested != 2 {
		t.Errorf("it went on to test the other setting: %q", k.steps)
	}
}

func TestAUsersProgram(t *testing.T) {
	for _, c := range []struct {
		runsFor time.Duration
		ends    error
		want    ProgramOutcome
		status  result.Status
	}{
		{time.Second, &child.ExitError{Status: 1}, Exited, result.Pass},
		{time.Second, &child.ExitError{Status: 139}, Crashed, result.Fail},
		{time.Second, &child.ExitError{Status: -1, Signal: unix.SIGSEGV}, Crashed, result.Fail},
		{time.Hour, nil, Hung, result.Fail},
	} {
		k := newKernel(t)
		k.Options.Workload = "rping"
		k.Command = func(ctx context.Context, _ check.Command) error {
			select {
			case <-time.After(c.runsFor):
			case <-ctx.Done():
			}
			return c.ends
		}
		if got := checktest.Measured[Result](k.Run(t, describe(k)).Want(c.status)); got.Unplugs[0].Program != c.want {
			t.Errorf("want %s, got %+v", c.want, got)
		}
	}
}

func TestDestroyPolicy(t *testing.T) {
	both := Heard{DeviceRemoval: true, DeviceFatal: true}
	holder := func(heard Heard, call string, errno unix.Errno, pinned uint64) *Released {
		return &Released{Heard: heard, Pinned: pinned, Calls: []Destroyed{{Call: "ibv_dealloc_pd"}, {Call: call, Errno: errno}}}
	}
	for name, c := range map[string]struct {
		detaches         bool
		holder           *Released
		strict, tolerate string
	}{
		"clean":                      {true, holder(both, "ibv_destroy_qp", 0, 0), "", ""},
		"blocked, and heard nothing": {false, holder(Heard{}, "ibv_destroy_qp", 0, 0), "", ""},
		"EIO":                        {true, holder(both, "ibv_destroy_qp", unix.EIO, 0), "ibv_destroy_qp EIO", ""},
		"another error":              {true, holder(both, "ibv_destroy_qp", unix.EBUSY, 0), "EBUSY", "EBUSY"},
		"EIO from closing":           {true, holder(both, closeDevice, unix.EIO, 0), "ibv_close_device", "ibv_close_device"},
		"EIO from a channel":         {true, holder(both, destroyChannel, unix.EIO, 0), "comp_channel", "comp_channel"},
		"EIO, and memory remains":    {true, holder(both, "ibv_dereg_mr", unix.EIO, 4096), "still pinned", "still pinned"},
		"EIO, and not detached":      {false, holder(both, "ibv_destroy_qp", unix.EIO, 0), "EIO", "EIO"},
		"no fatal event":             {true, holder(Heard{DeviceRemoval: true}, "ibv_destroy_qp", 0, 0), "DEVICE_FATAL", "DEVICE_FATAL"},
	} {
		for policy, says := range map[destroyPolicy]string{strict: c.strict, tolerate: c.tolerate} {
			problems, ignored := judgeHolder(Unplug{Detaches: c.detaches, Holder: c.holder}, policy)
			if (len(problems) == 0) != (says == "") || !strings.Contains(fmt.Sprint(problems), says) || (len(ignored) > 0) != (name == "EIO" && policy == tolerate) {
				t.Errorf("%s, %s: got %v, and ignored %v", name, policy, problems, ignored)
			}
		}
	}
}

func TestNothingIsRemovedAfterAKernelsReport(t *testing.T) {
	k := newKernel(t)
	k.Log.Lines = []string{"BUG: KASAN: slab-use-after-free"}
	k.Run(t, describe(k)).Want(result.Fail, "the kernel has logged a bug report")
	if len(k.steps) > 0 {
		t.Errorf("it did %q", k.steps)
	}
}
