package check

import (
	"errors"
	"math"
	"time"

	"rdmascope/internal/check/watch"
	"rdmascope/internal/linux/failslab"
	"rdmascope/internal/workload/process"
)

// A user's workload usually ends at its first fault, so it runs a few times, and more while none has fired.
const (
	usualRuns = 3
	mostRuns  = 10
)

// gamble fails the allocations of a user's workload by chance.
type gamble struct {
	*trial
	*injector
	deadline time.Duration
	// budget is what is left of --times.
	budget int64
}

func (t *trial) faultUsers(in *injector) error {
	options := t.Options.Faults
	// Faults in a program that makes no connection would prove nothing.
	began := time.Now()
	if _, err := t.runUsers(t.userWorkload(), "workload"); err != nil {
		return err
	}
	// A program that has lost its peer often waits for ever.
	g := &gamble{trial: t, injector: in, deadline: min(t.Deadline, 2*time.Since(began)+time.Second), budget: int64(options.Times)}
	if options.Times < 0 {
		g.budget = math.MaxInt32
	}
	if err := errors.Join(in.set(failslab.Interval.To(int64(options.Interval))), t.spare(in, t.bugInCalls())); err != nil {
		return err
	}
	scope := "anywhere in its processes"
	if entries, err := in.find(entryFunctions); err == nil {
		// Otherwise most faults would only keep the program from starting.
		scope = "require-start,require-end=the kernel's RDMA entry points"
		if err := in.set(failslab.Span(entries).Settings()...); err != nil {
			return err
		}
	}
	in.noteSettings("for the workload: probability=%d interval=%d times=%d task-filter=Y ignore-gfp-wait=N %s", options.Probability, options.Interval, options.Times, scope)
	for run := 1; run <= usualRuns || run <= mostRuns && in.faults.Fired == 0 && options.Probability > 0; run++ {
		if err := g.run("workload"); err != nil {
			return err
		}
	}
	for _, worker := range t.workers(in, []string{messageWorker}) {
		in.noteSettings("for kernel workers: the same, but task-filter=N require-start,require-end=%s", worker.Name)
		if err := t.aimAt(in, worker); err != nil {
			return err
		}
		if err := g.run(worker.Name); err != nil {
			return err
		}
	}
	return nil
}

func (g *gamble) run(place string) error {
	if g.budget == 0 || len(watch.Troubles(g.log.Records)) > 0 {
		return nil
	}
	var outcome error
	err := g.set(failslab.Times.To(g.budget))
	if err == nil {
		err = g.during(g.Options.Faults.Probability, func() {
			outcome = g.shell(shellRun{command: g.userWorkload(), role: "under-faults", deadline: g.deadline, markedForFaults: true})
		})
	}
	left, unreadable := failslab.Times.Number()
	if err = errors.Join(err, unreadable, g.ctx.Err()); err != nil {
		return err
	}
	g.faults.add(place, "", int(g.budget-left))
	g.budget = left
	g.log.Poll()
	if hang := (*process.HangError)(nil); errors.As(outcome, &hang) && hang.Unkillable {
		return expect("no fault leaves the workload stuck in the kernel", hang)
	}
	return nil
}
