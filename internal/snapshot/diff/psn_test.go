package diff

import (
	"testing"

	"rdmascope/internal/snapshot/snapshottest"
)

func TestNoQPStandsStillWherePSNsNeverMove(t *testing.T) {
	for driver, judged := range map[string]bool{"mlx5_core": true, "ice": false} {
		before, after := snapshottest.Host(), snapshottest.Host()
		before.Devices[0].Driver, after.Devices[0].Driver = driver, driver
		before.Samples = before.Samples[:1]
		r, err := Snapshots(before, after)
		if err != nil || (len(r.Progress) > 0) != judged {
			t.Errorf("%s: got %v, %v", driver, r, err)
		}
	}
}
