package dumpfile

import (
	"bytes"
	"testing"

	"rdmascope/internal/ib"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

func TestAnOlderDumpGivesAProcessItsDriverQPs(t *testing.T) {
	s := snapshottest.Host()
	older := s.Latest().Device("mlx5_4")
	older.Objects[snapshot.KindQP][2].QP = &snapshot.QP{Type: ib.QPTypeDriver, DriverOwn: true}
	older.Counts[snapshot.KindQP], older.DriverOwn = 5, 2
	var file bytes.Buffer
	if err := Write(t.Context(), &file, s); err != nil {
		t.Fatal(err)
	}
	s, err := Read(&file, Everything)
	if err != nil {
		t.Fatal(err)
	}
	got := s.Latest().Device("mlx5_4")
	if qps := got.Objects[snapshot.KindQP]; !qps[0].QP.DriverOwn || qps[2].QP.DriverOwn {
		t.Errorf("the UMR QP is %+v, and the process's %+v", qps[0].QP, qps[2].QP)
	}
	if got.Counts[snapshot.KindQP] != 6 || got.DriverOwn != 1 {
		t.Errorf("%d QPs, and %d of the driver's own", got.Counts[snapshot.KindQP], got.DriverOwn)
	}
}
