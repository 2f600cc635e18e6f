package checkreport

import (
	"bytes"
	"io"
	"testing"
	"time"

	"rdmascope/internal/check/result"
	"rdmascope/internal/golden"
)

func TestFormats(t *testing.T) {
	failure := result.Result{
		Name: "trace", Status: result.Fail, Summary: "the workload command ended with exit status 1", Seconds: 0.5, Evidence: []string{"out/trace.txt", "out/trace.dat"},
		Problems: []result.Problem{{Expected: "the workload succeeds", Seen: "the workload command ended with exit status 1\nok 7 forged\n<b>\x1b[2J"}},
	}
	pass := result.Result{Name: "trace", Status: result.Pass, Summary: "4 connections", Seconds: 0.25, Warnings: []string{"a REQ was resent"}}
	skip := result.Result{Name: "faults", Status: result.Skip, Summary: "no failslab # at all"}
	for name, rounds := range map[string][][]result.Result{"once": {{failure, skip}}, "rounds": {{pass, skip}, {failure, skip}}} {
		for _, format := range []Format{Text, KTAP, JUnit, JSON} {
			r := &result.Report{
				Status: result.Skip, Kernel: "6.12.0", Hostname: "lab1", Started: time.Unix(0, 0).UTC(), Seconds: 2, Ports: []string{"rxe0/1"}, Out: "out",
				Planned: []result.Name{"trace", "faults", "limits"}, NotWatched: []result.Unavailable{{Detector: result.KASAN, Reason: "absent"}, {Detector: result.Lockdep, Reason: "absent"}},
			}
			var out bytes.Buffer
			printer := New(format, &out, io.Discard, len(rounds) > 1)
			printer.Begin(r)
			for i, round := range rounds {
				for _, each := range round {
					each.Round = i + 1
					r.Add(each)
					printer.Result(each)
				}
			}
			if err := printer.End(r); err != nil {
				t.Fatal(err)
			}
			golden.Equal(t, name+"."+string(format), out.Bytes())
		}
	}
}
