package check

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/workload"
)

// Options describe a run.
type Options struct {
	Checks []Check
	// Require names the checks whose skip is a failure.
	Require []string
	// Out is the folder for evidence. It exists.
	Out string

	// Device is DEV or DEV/PORT.
	Device string
	Peer   netip.AddrPort
	// Workload and Recovery are the user's shell commands.
	Workload, Recovery string
	// Deadline bounds a workload, and StepTimeout each step of the built-in one.
	Deadline, StepTimeout time.Duration
	Disruptive, InLab     bool

	// Rounds is 0 for as many as start within Duration.
	Rounds   int
	Duration time.Duration
	FailFast bool

	Baseline                  string
	MaxRetries, MaxDuplicates uint64
	Faults                    FaultOptions
	Failover                  FailoverOptions
	DestroyErrors             DestroyPolicy
}

// FailoverOptions are those of the failover checks.
type FailoverOptions struct {
	// MaxDetect, if not 0, replaces the bound that each setting promises.
	MaxDetect, MaxRecovery time.Duration
	// Cut and Heal are shell commands that lose Peer and bring it back.
	Cut, Heal string
}

// FaultOptions are those of the faults check.
type FaultOptions struct {
	RecoveryWait time.Duration
	// Nth, if not 0, is the one fault to inject, In the client, the server, a step of theirs such as client/connect,
	// or a kernel worker's function.
	Nth int
	In  string
	// KnownBugs also fails the allocations whose error paths are known to be broken.
	KnownBugs bool
	// These three are for a user's workload.
	Probability, Interval, Times int
}

func (f FaultOptions) place() (string, workload.Step) {
	place, step, _ := strings.Cut(f.In, "/")
	return place, workload.Step(step)
}

func (f FaultOptions) hasKnownPlace() bool {
	place, step := f.place()
	return slices.Contains(faultPlaces(), place) && (step == "" || slices.Contains(workload.Steps, step) && !slices.Contains(workerFunctions, place))
}

// DefaultOptions leaves Checks and Out to the caller.
func DefaultOptions() Options {
	return Options{
		Deadline: time.Minute, StepTimeout: 5 * time.Second, MaxRetries: 10, MaxDuplicates: 10,
		Faults:   FaultOptions{In: "client", Probability: 5, Interval: 1, Times: 100},
		Failover: FailoverOptions{MaxRecovery: time.Minute}, DestroyErrors: Strict,
	}
}

// Validate refuses options that contradict each other or make no sense.
func (o *Options) Validate() error {
	selected := append(Names(o.Checks), string(leakCheck), requireAll)
	for _, name := range o.Require {
		if !slices.Contains(selected, name) {
			return fmt.Errorf("--require %s: it takes one of %s", name, strings.Join(selected, ", "))
		}
	}
	switch f := o.Faults; {
	case o.Rounds < 0 || o.Duration < 0 || f.RecoveryWait < 0 || f.Nth < 0:
		return errors.New("--rounds, --duration, --recovery-wait and --nth cannot be negative")
	case o.Deadline <= 0 || o.StepTimeout <= 0:
		return errors.New("--deadline and --step-timeout must be above 0")
	case f.Probability < 0 || f.Probability > 100:
		return errors.New("--probability is a percentage, from 0 to 100")
	case f.Interval < 1 || f.Times < -1:
		return errors.New("--interval is at least 1, and --times at least -1, which is no limit")
	case f.Nth > 0 && o.userWorkload() != "":
		return errors.New("--nth replays a fault of the built-in workload, so it cannot go with --workload, --recovery or their variables")
	case !f.hasKnownPlace():
		return fmt.Errorf("--fault-in takes one of %s, or a step such as client/connect", strings.Join(faultPlaces(), ", "))
	case o.Failover.MaxDetect < 0 || o.Failover.MaxRecovery <= 0:
		return errors.New("--max-detect and --max-recovery must be above 0")
	case (o.Failover.Cut != "" || o.Failover.Heal != "") && (o.Failover.Cut == "" || o.Failover.Heal == "" || !o.Peer.IsValid()):
		return errors.New("--cut, --heal and --peer go together")
	case o.Disruptive && o.Device == "" && !o.InLab:
		return errors.New("--disruptive can break other programs' connections, so it needs --device as well")
	}
	return nil
}

const requireAll = "all"

func (o *Options) requires(name Name) bool {
	return slices.Contains(o.Require, string(name)) || name != leakCheck && slices.Contains(o.Require, requireAll)
}

// If the user gives only one command, it serves for both.
func (o *Options) userWorkload() string { return cmp.Or(o.Workload, o.Recovery) }
func (o *Options) userRecovery() string { return cmp.Or(o.Recovery, o.Workload) }

func (o *Options) mayDisrupt() bool { return o.Disruptive || o.InLab }

// Repeats reports whether there may be more than one round.
func (o *Options) Repeats() bool { return o.Rounds > 1 || o.Duration > 0 }
