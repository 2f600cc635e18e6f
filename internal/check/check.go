package check

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"rdmascope/internal/check/evidence"
	"rdmascope/internal/check/result"
	"rdmascope/internal/child"
)

// Check describes one check. Only Name, Claim and Run must be set.
type Check struct {
	Name result.Name
	// Claim is what a pass means.
	Claim string
	// Run runs the check once. It returns a Skip, or the error that kept it from going on, which is a failure.
	Run func(*T, *Env) error

	// Parts are its scenarios, which can be chosen as CHECK/PART.
	Parts []Part

	// Typical is about how long it takes in an emulated guest, beside its parts. It serves to spread checks over guests.
	Typical time.Duration
	// UsesSurveys reports whether it wants Options.SurveyCalls, given the chosen parts.
	UsesSurveys func(*Options) bool

	// TwoNodes is set if the lab must boot a second guest for it.
	TwoNodes bool
	// Races is set if it needs two processors that really run at the same time.
	Races bool
	// OnlyByName keeps it out of a run that names no checks. With Detector, it runs only after a wide group of scenarios. The name "all" includes it.
	OnlyByName bool

	// Flags adds its own flags to the command.
	Flags func(*pflag.FlagSet)
	// Prepare validates those flags and reads the files that they name, whether or not the check is to run.
	Prepare func(*Options) error
	// Inputs lists those files, so that no output replaces one.
	Inputs func() []evidence.Input
	// Handlers answer its own calls in the workload's child process.
	Handlers func() []child.Handler

	// Detector makes it the verdict of a detector. It is then never named, but runs once after the last round, if that
	// detector is watching or --require names the check.
	Detector result.Detector
	// BeforeEach tells such a check that another one begins.
	BeforeEach func(name result.Name, round int)
}

// Part is a scenario of a check.
type Part struct {
	Name, Claim string
	Typical     time.Duration
	// OnlyByName keeps it out of a run that names no checks.
	OnlyByName bool
}

// Options are the settings that several checks use.
type Options struct {
	// Device is DEV or DEV/PORT.
	Device string
	// PeerAddress is where "rdmascope ping --listen" runs on another host.
	PeerAddress netip.AddrPort
	// Workload and Recovery are the user's shell commands.
	Workload, Recovery string
	// Deadline bounds a workload, and StepTimeout each step of the built-in one.
	Deadline, StepTimeout time.Duration
	// MaxRecovery bounds the time until a client works again after it has lost its server.
	MaxRecovery       time.Duration
	Disruptive, InLab bool
	// FailFast ends the run, and a group of scenarios, at the first failure.
	FailFast bool
	// Parts holds the chosen parts of those checks that are not to run whole.
	Parts map[result.Name][]string
	// SurveyCalls has the checks that play scenarios note their calls, which saves a later check from playing them all again.
	SurveyCalls bool
}

// DefaultOptions returns the defaults of the flags.
func DefaultOptions() Options {
	return Options{Deadline: time.Minute, StepTimeout: 5 * time.Second, MaxRecovery: time.Minute}
}

// Validate refuses options that contradict each other or make no sense.
func (o *Options) Validate() error {
	switch {
	case o.Deadline <= 0 || o.StepTimeout <= 0:
		return errors.New("--deadline and --step-timeout must be above 0")
	case o.MaxRecovery <= 0:
		return errors.New("--max-recovery must be above 0")
	case o.Disruptive && o.Device == "" && !o.InLab:
		return errors.New("--disruptive can break other programs' connections, so it needs --device as well")
	}
	return nil
}

// Chooses reports whether a part of a check is to run.
func (o *Options) Chooses(name result.Name, part string) bool {
	chosen := o.Parts[name]
	return len(chosen) == 0 || slices.Contains(chosen, part)
}

// UserWorkload is the user's workload, or else their recovery command. It is empty for the built-in workload.
func (o *Options) UserWorkload() string { return cmp.Or(o.Workload, o.Recovery) }

// UserRecovery is the user's recovery command, or else their workload.
func (o *Options) UserRecovery() string { return cmp.Or(o.Recovery, o.Workload) }

// MayDisrupt reports whether a check may break other programs' connections.
func (o *Options) MayDisrupt() bool { return o.Disruptive || o.InLab }
