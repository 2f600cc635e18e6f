package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/linux/failslab"
	"rdmascope/internal/linux/proc"
	"rdmascope/internal/workload"
	"rdmascope/internal/workload/agent"
	"rdmascope/internal/workload/process"
)

// Far above the points that a connection has, this only keeps a sweep from going on for ever.
const mostPoints = 5000

// sweeper fails each allocation of the built-in workload in turn.
type sweeper struct {
	*trial
	*injector
	child    *agent.Child
	route    route
	patience time.Duration
}

func (t *trial) sweep(in *injector, routes []route) error {
	if err := t.hasRDMACM(); err != nil {
		return err
	}
	s := &sweeper{trial: t, injector: in}
	var err error
	for _, s.route = range routes {
		if err = s.sweepRoute(); err != nil || t.Options.Faults.Nth > 0 {
			break
		}
	}
	if s.child != nil {
		err = cmp.Or(err, t.endAgent(s.child))
	}
	if t.Options.Faults.Nth > 0 {
		t.log.Poll()
		t.save("faults.kernel.log", logText(t.log.Records))
	}
	return err
}

func (s *sweeper) sweepRoute() error {
	if err := s.ready(); err != nil {
		return err
	}
	if err := s.spare(s.injector, s.bugInCalls()); err != nil {
		return err
	}
	places := faultPlaces()
	if replay := s.Options.Faults; replay.Nth > 0 {
		place, _ := replay.place()
		places = []string{place}
	}
	for _, side := range []agent.Side{agent.Client, agent.Server} {
		if !slices.Contains(places, string(side)) {
			continue
		}
		if side == agent.Server && s.route.peer.IsValid() {
			s.detailf("the server was not failed, since it is the peer's")
		} else if err := s.sweepSide(side); err != nil {
			return err
		}
	}
	if places = slices.DeleteFunc(places, func(p string) bool { return !slices.Contains(workerFunctions, p) }); len(places) == 0 {
		return nil
	}
	for _, worker := range s.workers(s.injector, places) {
		if err := s.sweepWorker(worker); err != nil {
			return err
		}
	}
	return s.everywhere()
}

func (s *sweeper) everywhere() error {
	if !failslab.HasStackFilter() {
		return nil
	}
	return s.set(failslab.Anywhere.Settings()...)
}

// ready has a child that has connected twice: once to load its libraries, and once to show how long a connection takes.
func (s *sweeper) ready() (err error) {
	if s.child == nil {
		if s.child, err = agent.Start(); err != nil {
			return err
		}
	}
	for range 2 {
		began := time.Now()
		if _, err := s.connect(s.child, s.route); err != nil {
			return err
		}
		s.patience = min(max(time.Since(began), 10*time.Millisecond), time.Second)
		proc.CoarsenTimers(s.child.PID())
	}
	return nil
}

// sweepSide counts from the start of each step. Some allocations come and go with the kernel's caches and id tables, and
// would otherwise shift all later points from one attempt to the next.
func (s *sweeper) sweepSide(side agent.Side) error {
	s.noteSettings("for client and server: fail-nth=1,2,... ignore-gfp-wait=N cache-filter=N probability=0")
	fault, attempts := agent.Fault{Side: side, Nth: 1}, mostPoints
	if replay := s.Options.Faults; replay.Nth > 0 {
		_, fault.From = replay.place()
		fault.Nth, attempts = replay.Nth, 1
	}
	const mostSetbacks = 2
	for setbacks := 0; attempts > 0; attempts-- {
		fault.Patience = s.patience
		attempt, died := s.try(fault)
		hit := fault
		// A connection that failed by itself goes straight to its last step, and the sweep must not follow it there.
		if attempt.FiredIn == workload.StepDestroy && fault.From != workload.StepDestroy && fault.From != workload.StepDisconnect && attempt.Connection.Failure != nil {
			attempt.FiredIn = ""
		}
		if attempt.FiredIn != "" {
			hit.From, hit.Nth = attempt.FiredIn, attempt.NthInStep
		}
		if err := s.survey(point{string(side), hit.From, hit.Nth}, attempt, died); err != nil {
			return err
		}
		switch failure := attempt.Connection.Failure; {
		case hit.From != fault.From && hit.Nth > 1: // the step before was shorter this time
			fault.From, fault.Nth = hit.From, 1
		case attempt.FiredIn != "" || died != nil:
			fault.From, fault.Nth = hit.From, hit.Nth+1
		case failure == nil:
			return nil
		case setbacks == mostSetbacks:
			return expect(fmt.Sprintf("a connection %s that no fault reaches succeeds", s.route), failure)
		default:
			setbacks++
			s.warnf("a connection failed before its fault was due, and was made again: %v", failure)
		}
	}
	return nil
}

func (s *sweeper) try(fault agent.Fault) (agent.Attempt, error) {
	return s.attempt(s.child, agent.Connect{Options: s.connectOptions(s.route), Fault: fault})
}

// point is where a fault is injected.
type point struct {
	place string
	step  workload.Step
	nth   int
}

func (p point) in() string { return strings.TrimSuffix(p.place+"/"+string(p.step), "/") }

func (p point) String() string {
	return fmt.Sprintf("fault %d in %s; replay it with \"rdmascope check faults --fault-in %[2]s --nth %[1]d\"", p.nth, p.in())
}

// survey counts a fault and looks at the damage. The connection may fail as it likes, and the libraries may even crash.
func (s *sweeper) survey(at point, attempt agent.Attempt, died error) error {
	if attempt.FiredIn != "" {
		s.faults.add(at.place, attempt.FiredIn, 1)
		if attempt.Connection.Failure == nil {
			s.faults.Survived++
		}
	}
	if troubles := s.log.Poll(); len(troubles) > 0 {
		return Problem{Expected: "the kernel survives each fault", Seen: "it logged a report at " + at.String()}
	}
	var hang *process.HangError
	switch {
	case died == nil || s.ctx.Err() != nil:
		return s.ctx.Err()
	case errors.As(died, &hang) && (hang.Unkillable || hang.Stacks != ""):
		return Problem{Expected: "no fault leaves the workload stuck in the kernel", Seen: fmt.Sprintf("at %s\n%v", at, hang)}
	case hang == nil && !errors.As(died, new(*process.ExitError)):
		return died
	}
	s.warnf("the workload's process did not get through %s", at)
	_ = s.endAgent(s.child) // it has ended, as just noted
	s.child = nil
	return s.ready()
}
