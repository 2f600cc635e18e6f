package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"rdmascope/internal/check/suite"
)

// outcome is how one run of the lab ended.
type outcome struct {
	// Status is the exit status of "lab check".
	Status int `json:"status"`
	// FailedIn names the check that failed, and Evidence says how.
	FailedIn string `json:"failed_in,omitempty"`
	Evidence string `json:"evidence,omitempty"`
}

// The exit statuses that say something of the kernel.
const (
	exitPassed  = 0
	exitFailed  = 1
	exitSkipped = 4
)

// score is the verdict on one bug. With an error, it is neither caught nor missed.
type score struct {
	bug string
	outcome
	err error
}

type scorer struct {
	try           func(ctx context.Context, t trial, check string) (outcome, error)
	likeliestOnly bool
	// jobs is how many bugs have their likeliest check tried at a time.
	jobs int
}

// verdicts has a score for each bug's name.
type verdicts map[string]score

func (v verdicts) isCaught(b bug) bool { return v[b.name].Status == exitFailed }

func (s scorer) scoreAll(ctx context.Context, bugs []bug) (scores []score, err error) {
	if err := s.control(ctx, bugs); err != nil {
		return nil, fmt.Errorf("the score is void: %w", err)
	}
	found := s.tryLikeliest(ctx, bugs)
	if !s.likeliestOnly {
		for _, infiniband := range []bool{false, true} {
			s.tryTheRest(ctx, slices.DeleteFunc(slices.Clone(bugs), func(b bug) bool { return b.infiniband != infiniband }), found)
		}
	}
	for _, b := range bugs {
		scores = append(scores, found[b.name])
	}
	return scores, ctx.Err()
}

// control makes sure that the checks pass without a bug. Otherwise their failures would prove nothing.
func (s scorer) control(ctx context.Context, bugs []bug) error {
	passed := map[[2]string]bool{}
	for _, b := range bugs {
		control, widest := trial{infiniband: b.infiniband}, suite.Everything
		if s.likeliestOnly {
			widest = b.likeliest
		}
		run := [2]string{control.device(), widest}
		if passed[run] {
			continue
		}
		ended, err := s.try(ctx, control, widest)
		if err != nil {
			return err
		}
		if ended.Status != exitPassed {
			return fmt.Errorf("with no bug switched on, %s exits with %d: %s", widest, ended.Status, ended.Evidence)
		}
		passed[run] = true
	}
	return nil
}

// tryLikeliest runs several labs at a time, since one whose kernel hangs only waits.
func (s scorer) tryLikeliest(ctx context.Context, bugs []bug) verdicts {
	scores, running := make([]score, len(bugs)), errgroup.Group{}
	running.SetLimit(max(s.jobs, 1))
	for i, b := range bugs {
		running.Go(func() error {
			ended, err := s.try(ctx, trialOf(b), b.likeliest)
			scores[i] = score{b.name, ended, err}
			return nil
		})
	}
	_ = running.Wait() // each score has its own error
	found := verdicts{}
	for _, each := range scores {
		found[each.bug] = each
	}
	return found
}

// tryTheRest runs all checks with every bug that is not yet caught, since one pass then shows that all of them are missed.
func (s scorer) tryTheRest(ctx context.Context, bugs []bug, found verdicts) {
	for before := 0; ; before = len(bugs) {
		if bugs = slices.DeleteFunc(bugs, found.isCaught); len(bugs) == 0 || len(bugs) == before {
			return
		}
		s.search(ctx, bugs, suite.Everything, found)
	}
}

// search halves a group of bugs for as long as it fails. A bug counts as caught only by a run in which it was alone.
func (s scorer) search(ctx context.Context, group []bug, check string, found verdicts) {
	if ctx.Err() != nil {
		return
	}
	ended, err := s.try(ctx, trialOf(group...), check)
	if ended.Status != exitFailed || len(group) == 1 {
		for _, b := range group {
			found[b.name] = score{b.name, ended, err}
		}
		return
	}
	// A detector or a dead guest names no check that could run alone.
	if slices.Contains(suite.Names(suite.All()), ended.FailedIn) {
		check = ended.FailedIn
	}
	s.search(ctx, group[:len(group)/2], check, found)
	s.search(ctx, group[len(group)/2:], check, found)
}

// writeScores prints a table in Markdown. It returns the errors of the bugs that could not be tried.
func writeScores(w io.Writer, scores []score) error {
	var table strings.Builder
	var untried []error
	caught := 0
	table.WriteString("| Bug | Caught | By | Evidence |\n| --- | --- | --- | --- |\n")
	for _, s := range scores {
		verdict := "no"
		switch {
		case s.err != nil:
			verdict = "not tried"
			untried = append(untried, s.err)
		case s.Status == exitFailed:
			verdict = "yes"
			caught++
		}
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", s.bug, verdict, s.FailedIn, strings.ReplaceAll(s.Evidence, "|", `\|`))
	}
	_, err := fmt.Fprintf(w, "%s\nThe checks caught %d of %d.\n", &table, caught, len(scores))
	return errors.Join(append(untried, err)...)
}
