// Package runner runs checks in rounds, one at a time, and watches the kernel around each.
package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/check"
	"rdmascope/internal/check/evidence"
	"rdmascope/internal/check/result"
	"rdmascope/internal/knownbug"
	"rdmascope/internal/undo"
)

// Machine is the host under test, with what the runner needs of it beyond what a check does.
type Machine interface {
	check.Host
	// Root is the root of its file system.
	Root() string
	// Describe fills in the report's kernel, hostname and detectors.
	Describe(*result.Report) error
	// TakeTurn waits until no check of another run is active, undoes what killed runs left, and opens a journal.
	TakeTurn(*check.T) (journal *undo.Journal, endTurn func(), err error)
	FollowLog() check.Log
	// WatchObjects lists the devices' RDMA objects. leftBehind describes those that have appeared since, and stay:
	// ours are of ended processes and the RDMA core, and others of kernel consumers.
	WatchObjects(ctx context.Context, devices []string) (leftBehind func() (ours, others []string, err error))
	// WatchHost reads what else the kernel holds. excess describes what it holds more of since, and keeps.
	WatchHost(context.Context) (excess func() []string)
}

// requireAll in Plan.Require stands for every check but the verdicts of detectors.
const requireAll = "all"

// Plan says what to run.
type Plan struct {
	check.Options
	// Checks run in this order. Those with a Detector run last, or not at all.
	Checks []check.Check
	// Require names the checks whose skip is a failure.
	Require []string
	// Rounds is 0 for as many as start within Duration, or for one if that is 0 too.
	Rounds   int
	Duration time.Duration
	// Bugs are expected to show, unless FailKnownBugs is set.
	Bugs          knownbug.List
	FailKnownBugs bool
}

// Validate refuses a plan that makes no sense.
func (p *Plan) Validate() error {
	var names []string
	for _, c := range p.Checks {
		names = append(names, string(c.Name))
	}
	names = append(names, requireAll)
	for _, name := range p.Require {
		if !slices.Contains(names, name) {
			return fmt.Errorf("--require %s: it takes one of %s", name, strings.Join(names, ", "))
		}
	}
	if p.Rounds < 0 || p.Duration < 0 {
		return errors.New("--rounds and --duration cannot be negative")
	}
	return p.Options.Validate()
}

// Repeats reports whether there may be more than one round.
func (p *Plan) Repeats() bool { return p.Rounds > 1 || p.Duration > 0 }

func (p *Plan) requires(c check.Check) bool {
	return slices.Contains(p.Require, string(c.Name)) || c.Detector == "" && slices.Contains(p.Require, requireAll)
}

// Runner runs a plan once.
type Runner struct {
	Plan
	Machine  Machine
	Peer     check.Peer
	Folder   *evidence.Folder
	Listener result.Listener

	report *result.Report
	// eachRound and atEnd divide the checks that are to run.
	eachRound, atEnd []check.Check
	// stopped is set once the kernel is in no state for another check.
	stopped bool
	// warm is set once the adapters have been used.
	warm bool
}

// Run runs the checks. An error means that it could not run at all.
func (r *Runner) Run(ctx context.Context) (*result.Report, error) {
	if err := r.prepare(); err != nil {
		return nil, err
	}
	r.Listener.Begin(r.report)
	round := 1
	for r.runRound(ctx, round) && r.wantsRoundAfter(round) {
		round++
	}
	for _, c := range r.atEnd {
		if ctx.Err() == nil && !r.stopped {
			r.runCheck(ctx, c, round, r.Folder)
		}
	}
	r.report.SeemFixed = r.seemFixed()
	r.report.Interrupted = ctx.Err() != nil
	r.report.Seconds = time.Since(r.report.Started).Seconds()
	return r.report, nil
}

func (r *Runner) prepare() error {
	r.report = &result.Report{Status: result.Skip, Started: time.Now(), Out: r.Folder.Path(), Ports: []string{}, Checks: []result.Tally{}}
	ports, err := r.Machine.Ports(r.Device)
	if err != nil {
		return err
	}
	for _, p := range ports {
		r.report.Ports = append(r.report.Ports, p.String())
	}
	if err := r.Machine.Describe(r.report); err != nil {
		return err
	}
	for _, c := range r.Checks {
		switch {
		case c.Detector == "":
			r.eachRound = append(r.eachRound, c)
		case slices.Contains(r.report.Watched, c.Detector) || r.requires(c):
			r.atEnd = append(r.atEnd, c)
		}
	}
	for _, c := range slices.Concat(r.eachRound, r.atEnd) {
		r.report.Planned = append(r.report.Planned, c.Name)
	}
	return nil
}

func (r *Runner) wantsRoundAfter(round int) bool {
	switch {
	case !r.report.AnyRan() || round == r.Rounds:
		return false
	case r.Duration > 0:
		return time.Since(r.report.Started) < r.Duration
	}
	return r.Rounds > 0
}

// runRound reports whether the run may go on. The evidence of a later round is kept only if a check failed in it.
func (r *Runner) runRound(ctx context.Context, round int) bool {
	folder, failed := r.Folder, false
	if round > 1 {
		folder = r.Folder.Sub(fmt.Sprintf("round-%d", round))
		defer func() {
			if !failed {
				folder.Discard()
			}
			folder.Close()
		}()
	}
	for _, c := range r.eachRound {
		if r.runCheck(ctx, c, round, folder) == result.Fail {
			failed = true
		}
		if ctx.Err() != nil || r.stopped || failed && r.FailFast {
			return false
		}
	}
	return true
}

// runCheck runs one check and reports it. One that is interrupted has a result only if it left harm behind.
func (r *Runner) runCheck(ctx context.Context, c check.Check, round int, folder *evidence.Folder) result.Status {
	outcome := r.supervise(ctx, c, round, folder)
	if ctx.Err() != nil && outcome.Status != result.Fail {
		return result.Skip
	}
	if outcome.Status == result.Skip && r.requires(c) {
		problem := check.Problemf("the check runs, as --require asks", "%s is required, but was skipped: %s", c.Name, outcome.Summary)
		outcome.Status, outcome.Summary, outcome.Problems = result.Fail, problem.Seen, []result.Problem{problem}
	}
	if folder != r.Folder && outcome.Status != result.Fail {
		outcome.Evidence = nil
	}
	r.report.Add(outcome)
	r.Listener.Result(outcome)
	return outcome.Status
}
