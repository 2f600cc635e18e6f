package timers

import (
	"testing"

	"rdmascope/internal/snapshot/snapshottest"
)

func TestALibrarysTimeoutDoesNotCountWhereTheDriverIgnoresIt(t *testing.T) {
	for driver, known := range map[string]bool{"mlx5_core": true, "ice": false} {
		s := snapshottest.Host()
		s.Devices[0].Driver, s.Processes[0].Environment["NCCL_IB_TIMEOUT"] = driver, "18"
		h, err := OfHost(s, nil, 700)
		if err != nil {
			t.Fatal(err)
		}
		c := h.Connections[1] // the one without a cm_id
		if c.Settings().AckTimeout.OK != known || c.Detection()[0].OK != known || !c.Settings().RetryCount.OK {
			t.Errorf("%s: got %+v, %v", driver, c.Settings(), c.Detection())
		}
	}
}
