package lab

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"rdmascope/internal/child"
)

var errKVMUnusable = errors.New("the kernel did not reach init under KVM")

// bootGuest boots a node, under emulation if KVM turns out not to work.
func bootGuest(ctx context.Context, n node) (*machine, error) {
	if n.Accelerator == KVM || n.Accelerator == Auto && kvmLooksUsable() {
		guest, err := bootWithRetry(ctx, n, KVM)
		if !errors.Is(err, errKVMUnusable) {
			return guest, err
		}
		fmt.Fprintf(n.Progress, "lab: %v; using emulation instead, which \"--accel tcg\" selects without this wait\n", errKVMUnusable)
	}
	return bootWithRetry(ctx, n, Emulation)
}

// bootWithRetry boots once more if a known fault of QEMU broke the boot. Any other failure may be the bug that the user
// is looking for, and so is reported. So is every failure after the guest is up.
func bootWithRetry(ctx context.Context, n node, accelerator Accelerator) (*machine, error) {
	guest, err := boot(ctx, n, accelerator)
	fault := emulatorFault(err, accelerator)
	if fault == "" || ctx.Err() != nil {
		return guest, err
	}
	fmt.Fprintf(n.Progress, "lab: %s while %s was booting; that is a fault of the emulator, so booting again\n", fault, n.setup.Hostname)
	return boot(ctx, n, accelerator)
}

// emulatorFault says which known fault of QEMU broke a boot, or returns "". Both have been seen only on a busy host.
func emulatorFault(err error, accelerator Accelerator) string {
	// An assertion in hw/pci/msix.c.
	const msixFunction = "msix_table_mmio_write"
	if exit, ok := errors.AsType[*child.ExitError](err); ok && strings.Contains(exit.Output, msixFunction) {
		return "QEMU aborted in " + msixFunction
	}
	// RCU's words for a processor whose timer does not fire: kernel/rcu/tree_stall.h.
	const timerStall = "Possible timer handling issue"
	failure, ok := errors.AsType[*Failure](err)
	if ok && accelerator == Emulation && !failure.Panicked && strings.Contains(failure.Console, timerStall) {
		return "an emulated processor got no timer interrupts"
	}
	return ""
}
