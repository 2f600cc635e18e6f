package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rdmascope/internal/lab/labtest"
)

// rpingWorkload is a user's workload that waits for its own listener.
const rpingWorkload = `rping -s -p 7500 -C 2 & until rdmascope res cm_id | grep -q :7500; do :; done; rping -c -a 192.0.2.1 -p 7500 -C 2 && wait`

// checkResult is one check in the JSON, by the keys that scripts rely on.
type checkResult struct {
	Name, Status, Summary       string
	Problems                    []struct{ Expected, Seen string }
	Warnings, Details, Evidence []string
	Passed, Failed              int
	Flaky                       bool
	Counters                    []struct {
		Deltas       map[string]int
		OtherTraffic bool `json:"other_traffic"`
	}
	Detections []struct {
		AckTimeout int     `json:"ack_timeout"`
		RetryCount int     `json:"retry_count"`
		Nominal    float64 `json:"nominal_seconds"`
		Bound      float64 `json:"bound_seconds"`
		Measured   float64 `json:"measured_seconds"`
		Endless    bool
	}
	Phases  []struct{ Name string }
	Unplugs []struct {
		Detaches bool
		Program  string
	}
	Faults struct {
		Fired    int
		Settings []string
		Steps    []struct {
			Place, Step string
			Fired       int
		}
	}
}

func (c checkResult) problems() (text string) {
	for _, p := range c.Problems {
		text += fmt.Sprintf("%s: %s\n", p.Expected, p.Seen)
	}
	return text
}

// checkRun is one "rdmascope check".
type checkRun struct {
	labtest.Result
	Out        string
	Checks     []checkResult
	NotWatched []struct{ Detector string } `json:"not_watched"`
}

func runCheck(t testing.TB, g *labtest.Machine, args string) checkRun {
	t.Helper()
	return runCheckAs(t, g, "rdmascope check --json "+args)
}

// runCheckAs runs a script whose standard output is the JSON of a check.
func runCheckAs(t testing.TB, g *labtest.Machine, script string) checkRun {
	t.Helper()
	result := g.Run(t, script)
	var run checkRun
	if err := json.Unmarshal([]byte(result.Stdout), &struct {
		*checkRun
		Status string
	}{checkRun: &run}); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, result)
	}
	run.Result, run.Out = result, filepath.Join(g.Dir, run.Out)
	return run
}

// String leaves out all but the verdicts.
func (r checkRun) String() string {
	text := fmt.Sprintf("exit status %d\n", r.Status)
	for _, c := range r.Checks {
		text += fmt.Sprintf("%s %s: %s\n%s", c.Status, c.Name, c.Summary, c.problems())
	}
	return text
}

func (r checkRun) wantStatus(t testing.TB, status int) checkRun {
	t.Helper()
	if r.Status != status {
		t.Fatalf("want exit status %d, got %s", status, r)
	}
	return r
}

func (r checkRun) want(t testing.TB, name, status string) checkResult {
	t.Helper()
	for _, c := range r.Checks {
		if c.Name == name && c.Status == status {
			return c
		}
	}
	t.Fatalf("want %s to %s, got %s", name, status, r)
	return checkResult{}
}

func (r checkRun) wantFailure(t testing.TB, name, says string) checkResult {
	t.Helper()
	c := r.wantStatus(t, 1).want(t, name, "fail")
	wantText(t, c.problems(), says)
	if headline, _, _ := strings.Cut(c.Problems[0].Seen, "\n"); !strings.HasPrefix(c.Summary, headline) || strings.HasPrefix(c.Summary, "it ") {
		t.Errorf("the summary does not say what happened: %q", c.Summary)
	}
	return c
}

func (r checkRun) file(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(r.Out, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
