package doctor

import (
	"slices"
	"testing"
	"time"

	"rdmascope/internal/finding"
	"rdmascope/internal/ib"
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

func TestCountsAloneTellADeadPortInUseFromASpareOne(t *testing.T) {
	for regions, wantErrors := range map[uint64]int{0: 0, 8: 1} {
		s := newSite()
		snapshottest.CountOnly(s.a.Snapshot)
		s.a.Processes, s.a.infiniBand().State.V = nil, ib.PortDown
		s.a.Latest().Devices[s.a.Devices[1].Name] = &snapshot.DeviceSample{Counts: snapshot.Counts{snapshot.KindMR: regions}}
		if report := Examine([]*snapshot.Snapshot{s.a.Snapshot}, s.Options); report.Count(finding.Error) != wantErrors {
			t.Errorf("with %d MRs: %v", regions, each(report.Findings, func(f *finding.Finding) string { return f.Severity.String() + " " + f.Summary }))
		}
	}
}
