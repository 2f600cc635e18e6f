// Package diff says what differs between two snapshots, or between two samples of one.
package diff

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// Result is the differences from A to B. What only one of them could read is listed in NotCompared instead.
type Result struct {
	// Elapsed is absent unless both have a time.
	Elapsed     opt.Value[time.Duration] `json:"elapsed_ns,omitzero"`
	Changes     []Change                 `json:"changes"`
	Objects     []Turnover               `json:"objects"`
	States      []StateChange            `json:"states"`
	Progress    []Progress               `json:"progress"`
	Counters    []Delta                  `json:"counters"`
	NotCompared []string                 `json:"not_compared"`
}

// Differs reports whether there is any difference.
func (r *Result) Differs() bool {
	return len(r.Changes)+len(r.Objects)+len(r.States)+len(r.Counters) > 0 ||
		slices.ContainsFunc(r.Progress, func(p Progress) bool { return len(p.Moving) > 0 })
}

// side is one of the two moments compared.
type side struct {
	*snapshot.Snapshot
	sample *snapshot.Sample
}

func newResult(a, b side) *Result {
	r := &Result{Changes: []Change{}, Objects: []Turnover{}, States: []StateChange{}, Progress: []Progress{}, Counters: []Delta{}, NotCompared: []string{}}
	if !a.sample.Time.IsZero() && !b.sample.Time.IsZero() {
		r.Elapsed = opt.Of(b.sample.Time.Sub(a.sample.Time))
	}
	return r
}

func (r *Result) skip(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.NotCompared, note) {
		r.NotCompared = append(r.NotCompared, note)
	}
}

// Snapshots compares two snapshots, by the latest sample of each.
func Snapshots(before, after *snapshot.Snapshot) (*Result, error) {
	if before.Scope.Redaction != after.Scope.Redaction {
		return nil, errors.New("they are not redacted alike, so every address would differ: redact both with one --redact-key")
	}
	a, b := side{before, before.Latest()}, side{after, after.Latest()}
	r := newResult(a, b)
	r.compareFacts(before, after)
	if before.Host.BootID != "" && after.Host.BootID != "" && before.Host.BootID != after.Host.BootID {
		r.skip("objects and counters: the two are of different hosts or boots")
		return r, nil
	}
	if before.Scope.PID == after.Scope.PID {
		r.compareObjects(a, b)
	} else {
		r.skip("objects: the two were not taken with the same --pid")
	}
	r.compareCounters(a, b)
	return r, nil
}

// Samples compares a snapshot's first sample with its last.
func Samples(s *snapshot.Snapshot) *Result {
	a, b := side{s, s.Samples[0]}, side{s, s.Latest()}
	r := newResult(a, b)
	r.compareObjects(a, b)
	r.compareCounters(a, b)
	return r
}
