package diff

import (
	"fmt"
	"strings"
	"testing"

	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

func TestSnapshots(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*snapshot.Snapshot)
		differs bool
		want    string
	}{
		"nothing":  {func(*snapshot.Snapshot) {}, false, ""},
		"firmware": {func(s *snapshot.Snapshot) { s.Devices[0].Firmware = "29" }, true, "{mlx5_4 firmware 28.41.1.0 29}"},
		"a moved GID": {
			func(s *snapshot.Snapshot) { s.Devices[0].Ports[1].GIDs.Entries[0].Index = 5 }, true, "{mlx5_4/2 GID 5  ::ffff:198.51.100.7 RoCE v2}",
		},
		"a sysctl":        {func(s *snapshot.Snapshot) { s.Settings["/proc/sys/net/ipv4/conf/all/arp_ignore"] = "1" }, true, "arp_ignore 0 1}"},
		"a device gone":   {func(s *snapshot.Snapshot) { s.Devices, s.Latest().Devices = nil, nil }, true, "{device mlx5_4 present }"},
		"a number again":  {func(s *snapshot.Snapshot) { s.Latest().Device("mlx5_4").Objects[snapshot.KindMR][0].PID = 900 }, true, "store.service mlx5_4 mr} [21] []"},
		"an unread value": {func(s *snapshot.Snapshot) { s.Devices[0].Firmware = "" }, false, ""},
		"an unread source": {
			func(s *snapshot.Snapshot) { s.Network, s.Sources[2].Status = nil, snapshot.Failed }, false, "network: it was not read both times",
		},
		"unlisted objects": {func(s *snapshot.Snapshot) { s.Latest().Device("mlx5_4").Objects = nil }, false, "not listed both times"},
		"another boot":     {func(s *snapshot.Snapshot) { s.Host.BootID, s.Samples = "2", s.Samples[:1] }, false, "different hosts or boots"},
	} {
		after := snapshottest.Host()
		c.change(after)
		r, err := Snapshots(snapshottest.Host(), after)
		if err != nil || r.Differs() != c.differs || !strings.Contains(fmt.Sprint(*r), c.want) {
			t.Errorf("%s: got %v, %v", name, r, err)
		}
	}
}

func TestUnlikeRedactionIsRefused(t *testing.T) {
	redacted := snapshottest.Host()
	redacted.Scope.Redaction = "1234"
	if _, err := Snapshots(snapshottest.Host(), redacted); err == nil {
		t.Error("they were compared")
	}
}
