package check

import (
	"slices"
	"time"

	"rdmascope/internal/check/watch"
)

// Tally is a check's results over all rounds. Result is its first failure, or else its last pass, or else its last skip.
type Tally struct {
	Result
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
	// Flaky is set if it both passed and failed.
	Flaky        bool  `json:"flaky"`
	FailedRounds []int `json:"failed_rounds,omitempty"`
}

// Report is the outcome of a run.
type Report struct {
	Status   Status    `json:"status"`
	Kernel   string    `json:"kernel"`
	Hostname string    `json:"hostname"`
	Started  time.Time `json:"started"`
	Seconds  float64   `json:"seconds"`
	Ports    []string  `json:"ports"`
	// Planned names the checks that are to run.
	Planned     []Name           `json:"planned"`
	Rounds      int              `json:"rounds"`
	Interrupted bool             `json:"interrupted,omitempty"`
	Checks      []Tally          `json:"checks"`
	Watched     []watch.Detector `json:"watched"`
	NotWatched  []watch.Blind    `json:"not_watched"`
	Out         string           `json:"out"`
}

// Add takes in a result.
func (r *Report) Add(result Result) {
	i := slices.IndexFunc(r.Checks, func(t Tally) bool { return t.Name == result.Name })
	if i < 0 {
		i, r.Checks = len(r.Checks), append(r.Checks, Tally{Result: result})
	}
	t := &r.Checks[i]
	if t.Failed == 0 && (result.Status != Skip || t.Passed == 0) {
		t.Result = result
	}
	switch result.Status {
	case Pass:
		t.Passed++
	case Fail:
		t.Failed, t.FailedRounds = t.Failed+1, append(t.FailedRounds, result.Round)
	case Skip:
		t.Skipped++
	}
	t.Flaky = t.Passed > 0 && t.Failed > 0
	if r.Status != Fail && result.Status != Skip {
		r.Status = result.Status
	}
	r.Rounds = max(r.Rounds, result.Round)
}

// Count counts the checks with a status.
func (r *Report) Count(status Status) (n int) {
	for _, t := range r.Checks {
		if t.Status == status {
			n++
		}
	}
	return n
}

// Listener follows a run.
type Listener interface {
	// Begin gets the report before it has results.
	Begin(*Report)
	Result(Result)
}
