package check

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"rdmascope/internal/check/watch"
	"rdmascope/internal/undo"
)

// trial is one run of one check.
type trial struct {
	*runner
	Result
	ctx     context.Context
	dir     string
	ports   []port
	journal *undo.Journal
	log     *watch.Log
	// unowned is the objects that were there before, unless they could not be listed.
	unowned watch.Unowned
	blind   error
	waits   chan time.Duration
	// sawOthers is set if a trace showed other programs connecting.
	sawOthers bool
}

// skip says why a check cannot run here, and what would let it.
type skip string

func (s skip) Error() string { return string(s) }

func skipf(format string, args ...any) error { return skip(fmt.Sprintf(format, args...)) }

func (p Problem) Error() string { return p.Expected + ": " + p.Seen }

// expect turns an error into the problem of an unmet expectation. It keeps nil, a skip and a problem.
func expect(expected string, err error) error {
	if err == nil || errors.As(err, new(skip)) || errors.As(err, new(Problem)) {
		return err
	}
	return Problem{Expected: expected, Seen: err.Error()}
}

// failf records a problem, and lets the check go on.
func (t *trial) failf(expected, seen string, args ...any) {
	t.Problems = append(t.Problems, Problem{Expected: expected, Seen: fmt.Sprintf(seen, args...)})
}

func (t *trial) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(t.Warnings, warning) {
		t.Warnings = append(t.Warnings, warning)
	}
}

func (t *trial) detailf(format string, args ...any) {
	t.Details = append(t.Details, fmt.Sprintf(format, args...))
}

// save keeps evidence. Evidence that cannot be kept is a failure, since a result points to it.
func (t *trial) save(name string, content []byte) {
	path := filepath.Join(t.dir, name)
	if err := errors.Join(os.MkdirAll(t.dir, 0o755), os.WriteFile(path, content, 0o644)); err != nil {
		t.failf("the evidence can be saved", "%v", err)
	} else if !slices.Contains(t.Evidence, path) {
		t.Evidence = append(t.Evidence, path)
	}
}

func (t *trial) needsRoot() error {
	if os.Geteuid() != 0 {
		return skip(`needs root: run it with sudo, or as "rdmascope lab check"`)
	}
	return nil
}

// conclude gives the verdict, from what the check returned and what was recorded.
func (t *trial) conclude(err error) {
	var why skip
	var problem Problem
	if errors.As(expect("the check can be carried out", err), &problem) {
		t.Problems = append(t.Problems, problem)
	}
	switch {
	case len(t.Problems) > 0:
		t.Status, t.Summary = Fail, "not so: "+t.Problems[0].Expected
	case errors.As(err, &why):
		t.Status, t.Summary = Skip, string(why)
	default:
		t.Status = Pass
	}
	const mostShown = 20
	if more := len(t.Problems) - mostShown; more > 0 {
		t.Problems = t.Problems[:mostShown]
		t.warnf("%d more problems are not shown", more)
	}
}
