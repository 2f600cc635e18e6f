package checkreport

import (
	"bytes"
	"io"
	"testing"
	"time"

	"rdmascope/internal/check"
	"rdmascope/internal/check/watch"
	"rdmascope/internal/golden"
)

func TestFormats(t *testing.T) {
	failure := check.Result{
		Name: "trace", Status: check.Fail, Summary: "not so: the workload succeeds", Seconds: 0.5, Evidence: []string{"out/trace.txt", "out/trace.dat"},
		Problems: []check.Problem{{Expected: "the workload succeeds", Seen: "it printed:\nok 7 forged\n<b>\x1b[2J"}},
	}
	pass := check.Result{Name: "trace", Status: check.Pass, Summary: "4 connections", Seconds: 0.25, Warnings: []string{"a REQ was resent"}}
	skip := check.Result{Name: "faults", Status: check.Skip, Summary: "no failslab # at all"}
	for name, rounds := range map[string][][]check.Result{"once": {{failure, skip}}, "rounds": {{pass, skip}, {failure, skip}}} {
		for _, format := range []Format{Text, KTAP, JUnit, JSON} {
			r := &check.Report{
				Status: check.Skip, Kernel: "6.12.0", Hostname: "lab1", Started: time.Unix(0, 0).UTC(), Seconds: 2, Ports: []string{"rxe0/1"}, Out: "out",
				Planned: []check.Name{"trace", "faults", "limits"}, NotWatched: []watch.Blind{{Detector: watch.KASAN, Reason: "absent"}, {Detector: watch.Lockdep, Reason: "absent"}},
			}
			var out bytes.Buffer
			printer := New(format, &out, io.Discard, len(rounds) > 1)
			printer.Begin(r)
			for i, round := range rounds {
				for _, result := range round {
					result.Round = i + 1
					r.Add(result)
					printer.Result(result)
				}
			}
			if err := printer.End(r); err != nil {
				t.Fatal(err)
			}
			golden.Equal(t, name+"."+string(format), out.Bytes())
		}
	}
}
