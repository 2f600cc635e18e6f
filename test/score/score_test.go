package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheListIsWellFormedAndDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/figures/real-bugs.md")
	if err != nil {
		t.Fatal(err)
	}
	form := regexp.MustCompile(`^[a-z]+(-[a-z]+)+ \d+\.\d+\.\d+ ([0-9a-f]{12})? [a-z/]+$`)
	seen := map[string]bool{}
	for _, b := range allBugs() {
		if fields := strings.Join([]string{b.name, b.release, b.commit, b.likeliest}, " "); !form.MatchString(fields) || len(b.undo) == 0 {
			t.Errorf("%s is malformed, or undoes nothing", fields)
		}
		if seen[b.name] || seen[b.fix] {
			t.Errorf("%s is listed twice", b.name)
		}
		seen[b.name], seen[b.fix] = true, true
		for _, edit := range b.undo {
			if filepath.Ext(edit.File) != ".c" || edit.Before != "MODULE_AUTHOR(" && !strings.Contains(edit.Code, switchedOn) {
				t.Errorf("%s edits a header, or changes %s while it is switched off", b.name, edit.File)
			}
		}
		row := fmt.Sprintf("| `%s` | %s | %s | %s |\n", b.name, b.fix, strings.TrimSuffix(b.release+", "+b.commit, ", "), b.effect)
		if !strings.Contains(string(page), row) {
			t.Errorf("real-bugs.md lacks the row\n%s", row)
		}
	}
}

// scriptedLab notes its runs. fails names the check in which each bug shows, and breaks the bugs with which it cannot start.
func scriptedLab(fails map[string]string, breaks []string, runs *[]string) func(context.Context, trial, string) (outcome, error) {
	return func(_ context.Context, run trial, check string) (outcome, error) {
		names := []string{""}
		for _, b := range run.bugs {
			names = append(names, b.name)
		}
		*runs = append(*runs, strings.Join(names, "")+"/"+check)
		for _, name := range names {
			if slices.Contains(breaks, name) {
				return outcome{}, errors.New("no QEMU")
			}
			if in, shows := fails[name]; shows && (check == in || check == "all") {
				return outcome{Status: exitFailed, FailedIn: in, Evidence: "x|y"}, nil
			}
		}
		return outcome{}, nil
	}
}

func TestScoring(t *testing.T) {
	bugs := []bug{{name: "a", likeliest: "cm"}, {name: "b", likeliest: "cm"}, {name: "c", likeliest: "nfs"}}
	for name, c := range map[string]struct {
		likeliestOnly        bool
		fails                map[string]string
		breaks               []string
		runs, prints, errors string
	}{
		"the missed are tried together": {
			fails: map[string]string{"a": "cm"}, runs: "/all a/cm b/cm c/nfs bc/all", prints: "| `c` | no |  |  |\n\nThe checks caught 1 of 3.\n",
		},
		"a failure is traced to one bug": {
			fails: map[string]string{"b": "verbs"}, runs: "/all a/cm b/cm c/nfs abc/all a/verbs bc/verbs b/verbs c/verbs ac/all",
			prints: "| `a` | no |  |  |\n| `b` | yes | verbs | x\\|y |\n| `c` | no |  |  |\n",
		},
		"a detector needs all checks again": {
			fails: map[string]string{"a": "cm", "b": "kmemleak"}, runs: "/all a/cm b/cm c/nfs bc/all b/all c/all c/all", prints: "caught 2 of 3",
		},
		"likeliest only": {
			likeliestOnly: true, fails: map[string]string{"a": "cm", "b": "verbs"}, runs: "/cm /nfs a/cm b/cm c/nfs", prints: "caught 1 of 3",
		},
		"a false alarm voids it": {fails: map[string]string{"": "cm"}, runs: "/all", errors: "the score is void"},
		"a broken lab is no catch": {
			breaks: []string{"a"}, runs: "/all a/cm b/cm c/nfs abc/all", prints: "| `a` | not tried |", errors: "no QEMU",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var runs []string
			try := scriptedLab(c.fails, c.breaks, &runs)
			var printed strings.Builder
			scores, err := scorer{try: try, likeliestOnly: c.likeliestOnly}.scoreAll(t.Context(), bugs)
			if err == nil {
				err = writeScores(&printed, scores)
			}
			if got := strings.Join(runs, " "); got != c.runs || !strings.Contains(printed.String(), c.prints) {
				t.Errorf("ran %s, and printed\n%s", got, &printed)
			}
			if (err == nil) != (c.errors == "") || !strings.Contains(fmt.Sprint(err), c.errors) {
				t.Errorf("got the error %v, want %q", err, c.errors)
			}
		})
	}
}

func TestARunIsRepeatedOnlyForAnotherBuild(t *testing.T) {
	dir := t.TempDir()
	program, calls := filepath.Join(dir, "program"), filepath.Join(dir, "calls")
	tryWith := func(script string) outcome {
		t.Helper()
		if err := os.WriteFile(program, []byte("#!/bin/sh\necho \"$7\" >>"+calls+"\n"+script), 0o600); err != nil {
			t.Fatal(err)
		}
		l, err := openLab(dir, program, os.DevNull, nil)
		if err != nil {
			t.Fatal(err)
		}
		ended, err := l.try(t.Context(), trialOf(bug{name: "some-bug"}), "all")
		if err != nil {
			t.Fatal(err)
		}
		return ended
	}
	const reports = `echo '{"checks": [{"name": "trace", "status": "pass"}, {"name": "cm", "status": "fail", "summary": "no event"}]}'; exit 1`
	for range 2 {
		if got := tryWith(reports); got != (outcome{exitFailed, "cm", "no event"}) {
			t.Errorf("from a report, got %+v", got)
		}
	}
	const panics = `cat >&2 <<END; exit 1
rdmascope lab check: the guest's kernel panicked; the console's last lines:
[   30.897159] RIP: 0010:siw_tcp_rx_data+0x247/0x860
END
`
	if got := tryWith(panics); got != (outcome{exitFailed, "all", "the guest's kernel panicked in siw_tcp_rx_data"}) {
		t.Errorf("from a dead guest, got %+v", got)
	}
	if got, _ := os.ReadFile(calls); string(got) != strings.Repeat("kmemleak=on oops=panic ib_core.restore_some_bug=1\n", 2) {
		t.Errorf("it booted with\n%s", got)
	}
}
