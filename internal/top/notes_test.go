package top

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"rdmascope/internal/doctor"
	"rdmascope/internal/finding"
	"rdmascope/internal/monitor/result"
	"rdmascope/internal/snapshot/snapshottest"
)

func TestAFullListOfFailuresIsNotCalledTheTotal(t *testing.T) {
	for added, want := range map[int]string{maxFailures - 1: " of 199", maxFailures + 50: " of the latest 200"} {
		s := sampleScreen(t)
		s.failures = nil
		for i := range added {
			s.addFailure(newFailure(time.Time{}, finding.Rejected, strconv.Itoa(i), "rejected"))
		}
		for _, keys := range []string{"1", "5"} {
			if got := s.after(keys); !strings.Contains(got, want) {
				t.Errorf("no %q in:\n%s", want, got)
			}
		}
	}
}

func TestADeviceThatIsOnlyCountedShowsItsCountsAndWhy(t *testing.T) {
	options := Options{Survey: func(context.Context) (*result.Survey, error) {
		return &result.Survey{Snapshot: snapshottest.CountOnly(snapshottest.Host()), Report: &doctor.Report{}}, nil
	}}
	var plain, document strings.Builder
	if err := Print(t.Context(), &plain, options); err != nil {
		t.Fatal(err)
	}
	if err := PrintJSON(t.Context(), &document, options); err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{"all on mlx5_4", "counts only", "--list-objects", "Connections  not known", `"not_listed"`, snapshottest.WhyCountedOnly} {
		if got := plain.String() + document.String(); !strings.Contains(got, part) || strings.Contains(got, "qp_in_error") {
			t.Errorf("no %q, or QPs in error that cannot be known, in:\n%s", part, got)
		}
	}
}

func TestARenamedDeviceIsNotARemovedOne(t *testing.T) {
	for newIndex, want := range map[uint32]int{4: 0, 5: 1} {
		var m model
		after := snapshottest.Host()
		after.Devices[0].Name, after.Devices[0].Index.V = "rail0", newIndex
		m.noticePorts(snapshottest.Host(), after)
		if len(m.failures) != want {
			t.Errorf("with index %d: %v", newIndex, m.failures)
		}
	}
}
