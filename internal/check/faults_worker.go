package check

import (
	"cmp"
	"math"
	"os"
	"slices"

	"rdmascope/internal/linux/failslab"
	"rdmascope/internal/workload/agent"
)

// failAt lets so many bytes be allocated before one allocation fails, and returns how many of them were not used.
type failAt func(space int64) (left int64, err error)

// sweepWorker cannot use fail-nth, as any worker thread may do the work, so it uses "space".
func (s *sweeper) sweepWorker(worker failslab.Function) error {
	s.noteSettings("for kernel workers: probability=100 times=1 task-filter=N require-start,require-end=FUNCTION space=BYTES")
	countsOnlyFiltered, err := s.spaceFollowsFilter()
	if err = cmp.Or(err, s.aimAt(s.injector, worker)); err != nil {
		return err
	}
	fail := failAt(func(space int64) (int64, error) { return s.failWorker(worker, space) })
	switch nth := s.Options.Faults.Nth; {
	case nth > 0:
		_, err = fail(int64(nth))
	case !countsOnlyFiltered:
		s.warnf("this kernel's failslab can fail only the first allocation of each kernel worker")
		_, err = fail(1)
	default:
		err = fail.everyAllocation()
	}
	return err
}

// everyAllocation makes passes until two agree. An allocation that is not the connection's own, such as that of a late
// answer to the one before, shifts the others, and a pass then steps over some.
func (fail failAt) everyAllocation() error {
	const mostPasses = 4
	var passes [][]int64
	for range mostPasses {
		ends, err := fail.lastToFirst()
		if err != nil || slices.ContainsFunc(passes, func(earlier []int64) bool { return slices.Equal(earlier, ends) }) {
			return err
		}
		passes = append(passes, ends)
	}
	return nil
}

// lastToFirst returns where the allocations end. What is left of the space tells where the one that failed began,
// which is where the one before it ends.
func (fail failAt) lastToFirst() (ends []int64, err error) {
	const mostAllocations = 300 // far above what a worker has
	for space := int64(math.MaxInt32); space > 0 && len(ends) < mostAllocations; {
		left, err := fail(space)
		if err != nil {
			return nil, err
		}
		space -= max(left, 1)
		ends = append(ends, space)
	}
	return ends, nil
}

func (s *sweeper) failWorker(worker failslab.Function, space int64) (left int64, err error) {
	if err := s.set(failslab.Times.To(1), failslab.Space.To(space)); err != nil {
		return 0, err
	}
	// Nearly all of these faults lose a message, and there is nothing to wait for.
	fault := agent.Fault{Side: agent.Kernel, Patience: s.patience / 3}
	var attempt agent.Attempt
	var died error
	if err := s.during(100, func() { attempt, died = s.try(fault) }); err != nil {
		return 0, err
	}
	left, err = failslab.Space.Number()
	return left, cmp.Or(err, s.survey(point{place: worker.Name, nth: int(space)}, attempt, died))
}

// spaceFollowsFilter probes for the older failslab in which every allocation uses up space, wherever it is made.
func (s *sweeper) spaceFollowsFilter() (bool, error) {
	nowhere := failslab.Range{Start: 1, End: 2}
	if err := s.set(append(nowhere.Settings(), failslab.TaskFilter.To(0), failslab.Times.To(1), failslab.Space.To(math.MaxInt32))...); err != nil {
		return false, err
	}
	err := s.during(100, func() { _, _ = os.ReadFile("/proc/self/comm") }) // anything that allocates
	left, unreadable := failslab.Space.Number()
	return left == math.MaxInt32, cmp.Or(err, unreadable)
}
