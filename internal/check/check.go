// Package check runs regression checks against the running kernel. One check is one file, and a line in All.
package check

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Name identifies a check.
type Name string

// Check is one check.
type Check struct {
	Name Name
	// Claim is what a pass means.
	Claim string
	// TwoNodes is set if, in the lab, it needs the second guest.
	TwoNodes bool
	// OnlyByName keeps it out of a run that names no checks.
	OnlyByName bool
	// run returns a skip, or what kept it from going on. It records what it found in the trial.
	run func(*trial) error
}

// All lists the checks in the order in which they run.
var All = []Check{
	{Name: "baseline", Claim: "the host's state is saved, and nothing has gone since an earlier --baseline", run: checkBaseline},
	{Name: "trace", Claim: "each connection shows its whole sequence of messages and events", run: checkTrace},
	{Name: "counters", Claim: "the CM counters count the workload, with few retries and duplicates", run: checkCounters},
	{Name: "protocol", Claim: "refusals, private data, options, disconnects, lookups and killed peers behave", run: checkProtocol},
	{Name: "faults", Claim: "the kernel survives the failure of each allocation of a connection", run: checkFaults},
	{Name: "limits", Claim: "the rdma cgroup and memlock limits give clean errors", run: checkLimits},
	{Name: "loss", Claim: "a connection survives the loss of any one CM message", TwoNodes: true, run: checkLoss},
	{Name: "failover", Claim: "a dead peer is noticed as fast as the settings promise, and a client reconnects", TwoNodes: true, run: checkFailover},
	{Name: "nfs-failover", Claim: "an NFS/RDMA mount resumes on a standby and loses no write (runs only when named)", TwoNodes: true, OnlyByName: true, run: checkNFSFailover},
	{Name: "unplug", Claim: "a device can be removed under a process, and comes back", run: checkUnplug},
}

// Select returns the named checks in the order given, each once, or the usual ones if there are no names.
func Select(names []string) ([]Check, error) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(All), func(c Check) bool { return c.OnlyByName }), nil
	}
	var checks []Check
	for _, name := range names {
		i := slices.IndexFunc(All, named(Name(name)))
		if i < 0 {
			return nil, fmt.Errorf("there is no check %q: there are %s", name, strings.Join(Names(All), ", "))
		}
		if !slices.ContainsFunc(checks, named(Name(name))) {
			checks = append(checks, All[i])
		}
	}
	return checks, nil
}

func named(name Name) func(Check) bool { return func(c Check) bool { return c.Name == name } }

// Names lists the names of checks.
func Names(checks []Check) (names []string) {
	for _, c := range checks {
		names = append(names, string(c.Name))
	}
	return names
}

// Status is a check's verdict.
type Status string

// The verdicts.
const (
	Pass Status = "pass"
	Fail Status = "fail"
	Skip Status = "skip"
)

// Problem is one reason for a failure.
type Problem struct {
	Expected string `json:"expected"`
	Seen     string `json:"seen"`
}

// Result is what one run of one check found.
type Result struct {
	Name   Name   `json:"name"`
	Status Status `json:"status"`
	// Summary says what was proved, what failed first, or why it was skipped and what to do about that.
	Summary  string    `json:"summary"`
	Round    int       `json:"round"`
	Seconds  float64   `json:"seconds"`
	Problems []Problem `json:"problems,omitempty"`
	Warnings []string  `json:"warnings,omitempty"`
	Details  []string  `json:"details,omitempty"`
	// Evidence is the files that it saved.
	Evidence []string `json:"evidence,omitempty"`

	Counters   []PortDeltas `json:"counters,omitempty"`
	Faults     *Faults      `json:"faults,omitempty"`
	Detections []Detection  `json:"detections,omitempty"`
	Phases     []Phase      `json:"phases,omitempty"`
	// RecoverySeconds is from the cut to the first write that was acknowledged after it.
	RecoverySeconds float64  `json:"recovery_seconds,omitempty"`
	Unplugs         []Unplug `json:"unplugs,omitempty"`
}

// Duration is how long it took.
func (r Result) Duration() time.Duration { return seconds(r.Seconds) }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
