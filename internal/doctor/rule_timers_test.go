package doctor

import (
	"slices"
	"strings"
	"testing"

	"rdmascope/internal/finding"
	"rdmascope/internal/ib"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/timers"
)

func TestDoctorAgreesWithTimeouts(t *testing.T) {
	for variables, want := range map[string]finding.ID{
		"UCX_RC_TIMEOUT=inf": finding.TimeoutInfinite, "UCX_RC_TIMEOUT=30s": finding.TimeoutLong, "UCX_RC_TIMEOUT=500ms": "",
		"UCX_RC_TIMEOUT=70s UCX_RC_RETRY_COUNT=0": finding.TimeoutLong, "UCX_RC_TIMEOUT=4s UCX_RC_RETRY_COUNT=1": "",
		"NCCL_IB_TIMEOUT=0": finding.TimeoutInfinite, "NCCL_IB_TIMEOUT=0x17": finding.TimeoutLong, "NCCL_IB_TIMEOUT=18": "",
		"NCCL_IB_TIMEOUT=21 NCCL_IB_RETRY_CNT=0": "",
	} {
		s := newSite()
		clear(s.a.job().Environment)
		for assignment := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(assignment, "=")
			s.setenv(name, value)
		}
		s.a.always(func(d *snapshot.DeviceSample) { delete(d.Objects, snapshot.KindCMID) })

		var byDoctor, byTimeouts finding.ID
		for _, f := range Examine([]*snapshot.Snapshot{s.a.Snapshot}, Options{}).Findings {
			byDoctor = f.ID
		}
		switch detection := timers.Connections(s.a.Snapshot, nil)[0].Detection()[0]; {
		case !detection.OK:
			t.Errorf("%s: timeouts does not know the time", variables)
		case detection.V == ib.Forever:
			byTimeouts = finding.TimeoutInfinite
		case detection.V > notableDetection:
			byTimeouts = finding.TimeoutLong
		}
		if byDoctor != want || byTimeouts != want {
			t.Errorf("%s: doctor says %q, and timeouts %q; want %q", variables, byDoctor, byTimeouts, want)
		}
	}
}

func TestTheTimeoutsFixSetsTheVariableThatCounts(t *testing.T) {
	for _, variable := range []string{"UCX_RC_TIMEOUT", "UCX_RC_MLX5_TIMEOUT"} {
		s := newSite()
		s.setenv(variable, "inf")
		findings := s.examine().Findings
		if len(findings) != 1 || len(findings[0].Fix.Commands) != 1 {
			t.Fatalf("%s: %+v", variable, findings)
		}
		name, value, _ := strings.Cut(strings.TrimPrefix(findings[0].Fix.Commands[0], "export "), "=")
		s.setenv(name, value)
		if left := s.examine().Findings; len(left) > 0 {
			t.Errorf("after %s=%s: %+v", name, value, left[0])
		}
	}
}

func TestEndlessRetriesOfASoftDeviceAreANote(t *testing.T) {
	s := newSite()
	s.a.Devices[0].Driver = "rxe"
	if !slices.ContainsFunc(s.examine().Findings, func(f *finding.Finding) bool { return f.ID == finding.TimeoutInfinite && f.Severity == finding.Info }) {
		t.Error("a retry count of 7 on rxe drew no note")
	}
}
