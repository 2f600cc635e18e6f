package unplug

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/text"
	"rdmascope/internal/workload/agent"
)

// Result is the check's measurements.
type Result struct {
	Unplugs []Unplug `json:"unplugs,omitempty"`
}

// Unplug is how one removal went.
type Unplug struct {
	Device string `json:"device"`
	// Detaches is set if the removal returned while a context was open. Otherwise the open context blocked it.
	Detaches       bool    `json:"detaches"`
	RemovalSeconds float64 `json:"removal_seconds"`
	// Holder is set for the built-in workload, and Program for a user's.
	Holder  *Released      `json:"holder,omitempty"`
	Program ProgramOutcome `json:"program,omitempty"`
	// CuredByVariable is set if destroy calls gave EIO, and says whether RDMAV_ALLOW_DISASSOC_DESTROY=1 made them succeed.
	CuredByVariable *bool `json:"cured_by_variable,omitempty"`
}

// Released is what the holder heard, and how its destroy calls went.
type Released struct {
	Heard
	Calls []Destroyed `json:"calls"`
	// Lacks names the objects that the device does not have.
	Lacks []string `json:"lacks,omitempty"`
	// Pinned is the memory that was still pinned after the calls, in bytes.
	Pinned uint64 `json:"pinned_bytes"`
}

// Heard is the events by which the holder was told of a removal.
type Heard struct {
	DeviceRemoval bool `json:"device_removal"`
	DeviceFatal   bool `json:"device_fatal"`
}

// Destroyed is the result of one destroy call.
type Destroyed struct {
	Call string `json:"call"`
	// Errno is 0 for success.
	Errno syscall.Errno `json:"errno"`
}

func (d Destroyed) String() string {
	if d.Errno == 0 {
		return d.Call + " ok"
	}
	return d.Call + " " + unix.ErrnoName(d.Errno)
}

// ProgramOutcome is what an unplug did to a user's program.
type ProgramOutcome string

// The outcomes.
const (
	Exited         ProgramOutcome = "exited"
	Crashed        ProgramOutcome = "crashed"
	Hung           ProgramOutcome = "hung"
	BlockedRemoval ProgramOutcome = "blocked-removal"
)

// describeCalls gives each different result once.
func describeCalls(calls []Destroyed) (results []string) {
	for _, c := range calls {
		if !slices.Contains(results, c.String()) {
			results = append(results, c.String())
		}
	}
	return results
}

func failedCalls(calls []Destroyed) []string {
	return describeCalls(slices.DeleteFunc(slices.Clone(calls), func(c Destroyed) bool { return c.Errno == 0 }))
}

func (u Unplug) describeRemoval() string {
	took := text.Duration(time.Duration(u.RemovalSeconds * float64(time.Second)))
	if u.Detaches {
		return fmt.Sprintf("%s detaches contexts: removal returned in %s with the device open", u.Device, took)
	}
	return fmt.Sprintf("%s cannot detach contexts: removal was blocked until the device was closed, and took %s", u.Device, took)
}

func (u Unplug) describeHolder() []string {
	var events []string
	if u.Holder.DeviceRemoval {
		events = append(events, "DEVICE_REMOVAL")
	}
	if u.Holder.DeviceFatal {
		events = append(events, "IBV_EVENT_DEVICE_FATAL")
	}
	heard := "  the holder heard " + cmp.Or(strings.Join(events, " and "), "nothing, and closed at its deadline")
	if len(u.Holder.Lacks) > 0 {
		heard += "; the device has no " + strings.Join(u.Holder.Lacks, " or ")
	}
	lines := []string{heard, "  " + strings.Join(describeCalls(u.Holder.Calls), ", ")}
	const givesEIO = "  this stack returns EIO from destroy calls after an unplug, and " + agent.ExcuseDestroyErrors + "=1 "
	switch {
	case u.CuredByVariable != nil && *u.CuredByVariable:
		lines = append(lines, givesEIO+"cures that")
	case u.CuredByVariable != nil:
		lines = append(lines, givesEIO+"does not cure that")
	case u.Detaches:
		lines = append(lines, "  this stack returns no EIO from destroy calls after an unplug")
	}
	return lines
}
