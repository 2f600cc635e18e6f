package lab

import (
	"runtime"
	"testing"

	"rdmascope/internal/lab/kernel"
)

func TestAnEmulatedKernelThatPatchesItselfGetsOneProcessor(t *testing.T) {
	patching, plain, usual := kernel.Config{"JUMP_LABEL": "y"}, kernel.Config{"SMP": "y"}, min(runtime.NumCPU(), 2)
	for _, c := range []struct {
		options     kernel.Config
		accelerator Accelerator
		asked, want int
	}{
		{patching, Emulation, 0, 1},
		{nil, Emulation, 0, 1},
		{patching, Emulation, 4, 4},
		{patching, KVM, 0, usual},
		{plain, Emulation, 0, usual},
	} {
		if got := (Config{Kernel: kernel.Kernel{Config: c.options}, CPUs: c.asked}).processors(c.accelerator); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
