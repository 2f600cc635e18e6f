package query

import (
	"fmt"
	"strings"
	"testing"

	"rdmascope/internal/ib"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

func TestUnlistedQPs(t *testing.T) {
	for name, c := range map[string]struct {
		driver  string
		qpType  ib.QPType
		listing snapshot.Status
		pid     uint32
		fires   bool
	}{
		"only datagram QPs":     {"mlx5_core", ib.QPTypeUD, snapshot.Collected, 0, true},
		"that process":          {"mlx5_core", ib.QPTypeUD, snapshot.Collected, 700, true},
		"another process":       {"mlx5_core", ib.QPTypeUD, snapshot.Collected, 900, false},
		"RC QPs":                {"mlx5_core", ib.QPTypeRC, snapshot.Collected, 0, false},
		"a driver without DEVX": {"ice", ib.QPTypeUD, snapshot.Collected, 0, false},
		"a failed listing":      {"mlx5_core", ib.QPTypeUD, snapshot.Failed, 0, false},
	} {
		s := snapshottest.Host()
		s.Devices[0].Driver = c.driver
		s.Sources = append(s.Sources, snapshot.Source{Name: snapshot.ObjectSource(snapshot.KindQP), Subject: "mlx5_4", Sample: 2, Status: c.listing})
		for _, o := range s.Latest().Device("mlx5_4").Objects[snapshot.KindQP] {
			if o.PID != 0 {
				o.QP.Type = c.qpType
			}
		}
		got := UnlistedQPs(s, s.Devices, c.pid)
		if (len(got) > 0) != c.fires || c.fires && !strings.Contains(fmt.Sprint(got), "train (pid 700) may have more QPs on mlx5_4") {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
