package faults

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"rdmascope/internal/linux/failslab"
)

const (
	// mostPasses is far above the 2 that a quiet host needs, so that a busy one converges too.
	mostPasses = 20
	// mostAllocations keeps a pass from going on forever. A worker makes a few dozen at most.
	mostAllocations = 300
)

// incompleteError says why a sweep may have missed allocations.
type incompleteError string

func (e incompleteError) Error() string { return string(e) }

// failAfter makes a connection in which space bytes can be allocated before one allocation fails. It returns how many
// of them were not used.
type failAfter func(space int64) (left int64, err error)

func (s *sweeper) sweepWorker(worker failslab.Function) error {
	s.noteSettings("for kernel workers: probability=100 times=1 task-filter=N require-start,require-end=FUNCTION space=BYTES")
	canCount, err := s.spaceFollowsFilter()
	if err != nil {
		return err
	}
	if err := s.restrictTo(worker); err != nil {
		return err
	}
	fail := func(space int64) (int64, error) { return s.failWorker(worker, space) }
	switch {
	case s.options.nth > 0:
		_, err = fail(int64(s.options.nth))
	case !canCount:
		s.t.Warnf("this kernel's failslab can fail only the first allocation of each kernel worker")
		_, err = fail(1)
	default:
		err = failEveryAllocation(fail)
	}
	if why, ok := errors.AsType[incompleteError](err); ok {
		s.t.Incompletef("the sweep of %s %s %v, so some of its allocations may not have been tested", worker.Name, s.route, why)
		return nil
	}
	return err
}

// failEveryAllocation makes passes until two agree. An allocation that is not the connection's own, such as that of a
// late answer to the one before, shifts the others, and a pass then steps over some.
func failEveryAllocation(fail failAfter) error {
	var passes [][]int64
	for range mostPasses {
		ends, err := failLastToFirst(fail)
		if err != nil || slices.ContainsFunc(passes, func(earlier []int64) bool { return slices.Equal(earlier, ends) }) {
			return err
		}
		passes = append(passes, ends)
	}
	return incompleteError(fmt.Sprintf("found different allocations in each of %d passes", mostPasses))
}

// failLastToFirst returns the byte counts at which the allocations end. What is left of the space tells where the one
// that failed began, which is where the one before it ends.
func failLastToFirst(fail failAfter) (ends []int64, err error) {
	for space := int64(math.MaxInt32); space > 0; {
		if len(ends) == mostAllocations {
			return nil, incompleteError(fmt.Sprintf("stopped at its limit of %d allocations", mostAllocations))
		}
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
	// Nearly all of these faults lose a message, so there is little to wait for.
	f := fault{Side: kernelSide, Patience: s.patience / 3}
	var a attempt
	var agentErr error
	if err := s.during(100, func() { a, agentErr = s.connect(f) }); err != nil {
		return 0, err
	}
	if left, err = s.kernel.Number(failslab.Space); err != nil {
		return 0, err
	}
	return left, s.assess(point{place: worker.Name, nth: int(space)}, a, agentErr)
}

// spaceFollowsFilter is false for the older failslab in which every allocation uses up space, wherever it is made.
func (s *sweeper) spaceFollowsFilter() (bool, error) {
	nowhere := failslab.Range{Start: 1, End: 2}
	if err := s.set(append(nowhere.Settings(), failslab.TaskFilter.To(0), failslab.Times.To(1), failslab.Space.To(math.MaxInt32))...); err != nil {
		return false, err
	}
	allocateSomething := func() { _, _ = os.ReadFile("/proc/self/comm") }
	if err := s.during(100, allocateSomething); err != nil {
		return false, err
	}
	left, err := s.kernel.Number(failslab.Space)
	return left == math.MaxInt32, err
}
