package trace

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rdmascope/internal/check/result"
	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/input/tracetext"
	"rdmascope/internal/timeline/conn"
)

// judgeText judges the first connection of a trace.
func judgeText(t *testing.T, text string, s expectation) (problems []result.Problem, warnings []string) {
	t.Helper()
	var builder conn.Builder
	if _, err := tracetext.Read(strings.NewReader(text), builder.Add); err != nil {
		t.Fatal(err)
	}
	return judgeSequence(builder.Finish().Connections[0], func(c *conn.Connection, role conn.Role) expectation {
		if c.End(role) == nil && s.extent != wholeLife {
			return expectation{extent: onAnotherHost}
		}
		return s
	})
}

func scenarioText(t *testing.T, name string) string {
	text, _, _ := strings.Cut(string(eventtest.Bytes(t, "scenarios/"+name)), "--- no listener")
	return text
}

func without(text string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	}), "\n")
}

func TestAWholeSequencePasses(t *testing.T) {
	for name, s := range map[string]expectation{
		"loopback.txt": {extent: wholeLife}, "iwarp-loopback.txt": {iwarp: true, extent: wholeLife},
		"ok.client.txt": {extent: mayLeaveEarly}, "ok.server.txt": {extent: mayLeaveEarly},
	} {
		if problems, warnings := judgeText(t, scenarioText(t, name), s); len(problems)+len(warnings) > 0 {
			t.Errorf("%s: %v %v", name, problems, warnings)
		}
	}
}

func TestEveryMissingStepFails(t *testing.T) {
	removals := [][]string{
		{"icm_send_req:"}, {"icm_send_rep:"}, {"icm_send_rtu:"}, {"icm_send_dreq:"}, {"icm_send_drep:"}, {"ADDR_RESOLVED"},
		{"CONNECT_REQUEST"}, {"CONNECT_RESPONSE"}, {"ESTABLISHED ("}, {"cm.id=1", "DISCONNECTED"}, {"cm.id=2", "DISCONNECTED"},
	}
	for _, attribute := range []int{0x10, 0x13, 0x14, 0x15, 0x16} {
		removals = append(removals,
			[]string{"ib_mad_ib_send_mad", fmt.Sprintf("attr_id %#x ", attribute)}, []string{"ib_mad_recv_done_handler", fmt.Sprintf("attr_id 0x%04x ", attribute)})
	}
	for _, removal := range removals {
		if problems, _ := judgeText(t, without(scenarioText(t, "loopback.txt"), removal...), expectation{extent: wholeLife}); len(problems) == 0 {
			t.Errorf("it passes without %v", removal)
		}
	}
	if problems, _ := judgeText(t, without(scenarioText(t, "iwarp-loopback.txt"), "DISCONNECTED"), expectation{iwarp: true, extent: mayLeaveEarly}); len(problems) == 0 {
		t.Error("iWARP passes without a disconnect")
	}
}

func TestOrderMatters(t *testing.T) {
	if got := (sequence{"REQ sent", "REP received"}).missingFrom([]string{"REP received", "REQ sent"}); got != "REP received after REQ sent" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyADREPErrorInTimewaitIsForgiven(t *testing.T) {
	const line = " rping-180 [000] d..1. 16.752000: icm_send_drep_err: local_id=2025073687 remote_id=2075405335 state=%s lap_state=LAP_UNINIT\n"
	before, after, _ := strings.Cut(scenarioText(t, "loopback.txt"), "           rping-180     [000] .....    16.765667")
	for state, forgiven := range map[string]bool{"TIMEWAIT": true, "ESTABLISHED": false} {
		problems, warnings := judgeText(t, before+fmt.Sprintf(line, state)+" rping-180 [000] ..... 16.765667"+after, expectation{extent: wholeLife})
		if (len(problems) == 0) != forgiven || (len(warnings) == 1) != forgiven {
			t.Errorf("%s: %v %v", state, problems, warnings)
		}
	}
}
