package doctor

import (
	"slices"
	"testing"
	"time"

	"rdmascope/internal/finding"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

func TestCountsAloneShowGrowthAndLeaveConnectionsUnexamined(t *testing.T) {
	for grows, counts := range map[bool][3]uint64{true: {10, 20, 30}, false: {30, 30, 30}} {
		s := newSite()
		for i, f := range []fixture{s.rememberA(time.Hour), s.rememberA(time.Minute), s.a} {
			snapshottest.CountOnly(f.Snapshot)
			f.always(func(d *snapshot.DeviceSample) { d.Counts = snapshot.Counts{snapshot.KindMR: counts[i]} })
		}
		report := s.examine()
		var want []finding.ID
		if grows {
			want = []finding.ID{finding.ObjectsGrowing}
		}
		if got := each(report.Findings, func(f *finding.Finding) finding.ID { return f.ID }); !slices.Equal(got, want) {
			t.Errorf("counts of %v give %v", counts, got)
		}
		if !slices.ContainsFunc(report.NotExamined, func(g Gap) bool { return g.What == "connections" && g.Why == snapshottest.WhyCountedOnly }) {
			t.Errorf("not examined: %v", report.NotExamined)
		}
	}
}
