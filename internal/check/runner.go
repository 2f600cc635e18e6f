package check

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/check/baseline"
	"rdmascope/internal/check/watch"
)

// runner is the state of one run.
type runner struct {
	Options
	progress io.Writer
	listener Listener
	report   *Report
	earlier  *baseline.Baseline
	leaks    *leakWatch // nil if kmemleak is off
	// stuck is set once a check has had to be left behind in the kernel.
	stuck bool
}

// Run runs the checks. An error means that it could not run at all.
func Run(ctx context.Context, options Options, listener Listener, progress io.Writer) (*Report, error) {
	r := &runner{Options: options, listener: listener, progress: progress}
	if err := r.prepare(); err != nil {
		return nil, err
	}
	listener.Begin(r.report)
	for round, goOn := 1, true; goOn; round++ {
		goOn = r.round(ctx, round) && r.wantsAfter(round)
	}
	if slices.Contains(r.report.Planned, leakCheck) && ctx.Err() == nil && !r.stuck {
		r.perform(ctx, Check{Name: leakCheck, run: r.checkLeaks}, max(r.report.Rounds, 1), r.Out)
	}
	r.report.Interrupted = ctx.Err() != nil
	r.report.Seconds = time.Since(r.report.Started).Seconds()
	return r.report, nil
}

func (r *runner) prepare() (err error) {
	var host unix.Utsname
	if err := unix.Uname(&host); err != nil {
		return err
	}
	r.report = &Report{
		Status: Skip, Kernel: unix.ByteSliceToString(host.Release[:]), Hostname: unix.ByteSliceToString(host.Nodename[:]),
		Started: time.Now(), Out: r.Out, Ports: []string{}, Checks: []Tally{},
	}
	ports, err := findPorts(r.Device)
	if err != nil {
		return err
	}
	for _, p := range ports {
		r.report.Ports = append(r.report.Ports, p.String())
	}
	// Read now, since this run may be about to write over it.
	if r.Baseline != "" {
		if r.earlier, err = baseline.Load(r.Baseline); err != nil {
			return err
		}
	}
	r.report.Watched, r.report.NotWatched = watch.Probe(r.report.Kernel)
	for _, c := range r.Checks {
		r.report.Planned = append(r.report.Planned, c.Name)
	}
	if slices.Contains(r.report.Watched, watch.Kmemleak) {
		r.leaks = &leakWatch{}
	}
	if r.leaks != nil || r.requires(leakCheck) {
		r.report.Planned = append(r.report.Planned, leakCheck)
	}
	return nil
}

func (r *runner) wantsAfter(round int) bool {
	if r.report.Status == Skip || round == r.Rounds {
		return false // a round that could test nothing is not worth repeating
	}
	if r.Duration > 0 {
		return time.Since(r.report.Started) < r.Duration
	}
	return r.Rounds > 0
}

// round reports whether the run may go on. The evidence of a later round is kept only if something failed in it.
func (r *runner) round(ctx context.Context, round int) bool {
	dir, failed := r.Out, false
	if round > 1 {
		dir = filepath.Join(r.Out, fmt.Sprintf("round-%d", round))
		defer func() {
			if !failed {
				_ = os.RemoveAll(dir) // it only takes up room
			}
		}()
	}
	for _, c := range r.Checks {
		failed = r.perform(ctx, c, round, dir) == Fail || failed
		if ctx.Err() != nil || r.stuck || failed && r.FailFast {
			return false
		}
	}
	return true
}

// perform runs one check. One that is interrupted has no result.
func (r *runner) perform(ctx context.Context, c Check, round int, dir string) Status {
	t := &trial{runner: r, ctx: ctx, dir: dir, Result: Result{Name: c.Name, Round: round}, waits: make(chan time.Duration)}
	result := t.supervise(c)
	if ctx.Err() != nil {
		return Skip
	}
	if result.Status == Skip && r.requires(c.Name) {
		result.Problems = []Problem{{Expected: "the check runs, as --require asks", Seen: result.Summary}}
		result.Status, result.Summary = Fail, "required, but it could not run"
	}
	if round > 1 && result.Status != Fail {
		result.Evidence = nil
	}
	r.report.Add(result)
	r.listener.Result(result)
	return result.Status
}
