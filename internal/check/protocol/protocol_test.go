package protocol

import (
	"fmt"
	"testing"

	"rdmascope/internal/check/checktest"
	"rdmascope/internal/check/result"
	"rdmascope/internal/child"
	"rdmascope/internal/workload"
	"rdmascope/internal/workload/agent"
	"rdmascope/internal/workload/scenario"
)

func TestAScenarioThatDoesNotApplyIsNotCounted(t *testing.T) {
	h := checktest.NewHost(t)
	h.Play = func(name scenario.Name) scenario.Verdict {
		if name == scenario.DatagramLookup {
			return scenario.Verdict{NotApplicable: "no datagrams"}
		}
		return scenario.Verdict{}
	}
	h.Run(t, New()).Want(result.Pass, fmt.Sprint(len(scenario.Protocol)-1, " scenarios")).Mentions("do not apply to rxe0/1: ud-lookup")
}

func TestEveryFailedScenarioIsReported(t *testing.T) {
	h := checktest.NewHost(t)
	h.Play = func(name scenario.Name) scenario.Verdict {
		if name == scenario.NoListener || name == scenario.DatagramLookup {
			return scenario.Verdict{Expected: "the reason is 8", Seen: "the reason was 17, not 8"}
		}
		return scenario.Verdict{}
	}
	h.Run(t, New()).Want(result.Fail, "scenario no-listener on rxe0/1 (192.0.2.1) failed: the reason was 17, not 8").Mentions("scenario ud-lookup")
}

func TestACrashEndsTheCheck(t *testing.T) {
	h := checktest.NewHost(t)
	h.AgentError = func(call string) error {
		if call == string(agent.Play) {
			return &child.ExitError{Name: "the workload's process", Status: 2}
		}
		return nil
	}
	if got := h.Run(t, New()).Want(result.Fail, "did not finish", "exit status 2"); len(got.Problems) != 1 {
		t.Errorf("got %q", got.Problems)
	}
}

func TestNoScenarioRunsOnAPortThatCannotConnect(t *testing.T) {
	h := checktest.NewHost(t)
	h.Connect = func(workload.Options) workload.Connection { return checktest.Failed("no answer") }
	h.Play = func(name scenario.Name) scenario.Verdict { t.Errorf("%s ran", name); return scenario.Verdict{} }
	h.Run(t, New()).Want(result.Fail, "a connection on rxe0/1 (192.0.2.1) failed", "no answer")
	h.PortList[0].Active = false
	h.Run(t, New()).Want(result.Skip, "rxe0/1 is not active")
}
