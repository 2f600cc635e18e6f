package snapshot_test

import (
	"testing"

	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

func TestMaskKeysRemovesKeysAndNothingElse(t *testing.T) {
	s := snapshottest.Host()
	s.MaskKeys()
	for _, sample := range s.Samples {
		objects := sample.Device("mlx5_4").Objects
		if mr := objects[snapshot.KindMR][0]; mr.MR.RKey.OK || mr.MR.LKey.OK || mr.Driver.Raw != nil || mr.MR.Length != 1<<30 {
			t.Errorf("MR: %+v, %+v", mr.MR, mr.Driver)
		}
		if objects[snapshot.KindQP][1].Driver.Raw == nil {
			t.Error("a QP's raw context is gone")
		}
	}
}
