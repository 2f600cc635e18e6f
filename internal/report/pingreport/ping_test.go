package pingreport

import (
	"strings"
	"testing"

	"rdmascope/internal/finding"
	"rdmascope/internal/ib"
	"rdmascope/internal/verbs"
	"rdmascope/internal/workload"
)

func TestFailuresAreFindingsFromTheCatalogue(t *testing.T) {
	rejected := workload.AsFailure(workload.StepConnect, workload.EventFailure(verbs.Event{Kind: ib.EventRejected, Status: 8}))
	silent := &workload.Failure{Step: workload.StepSend, Cause: workload.TimedOut, Text: "no answer within 5 s"}
	s := NewSummary()
	for _, failure := range []*workload.Failure{rejected, nil, silent, rejected} {
		s.Add(workload.Connection{Failure: failure})
	}
	if len(s.Findings) != 2 || s.Findings[0].ID != finding.NoListener || s.Findings[1].ID != finding.PeerUnresponsive ||
		!strings.HasPrefix(s.Findings[0].Evidence[0], "2 connections") {
		t.Fatalf("%+v", s.Findings)
	}
	var out strings.Builder
	if err := s.WriteText(&out, 1); err != nil || strings.Count(out.String(), finding.NoListener.Fix().Advice) != 1 {
		t.Errorf("%v: %s", err, out.String())
	}
}
