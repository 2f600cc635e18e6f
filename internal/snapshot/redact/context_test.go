package redact

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"rdmascope/internal/driver"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

func TestARedactedContextKeepsAllButItsPeer(t *testing.T) {
	s := snapshottest.Captured()
	peer := netip.MustParseAddr("::ffff:192.0.2.1")
	gid := &s.Devices[0].Ports[1].GIDs.Entries[0]
	gid.Addr = peer
	qps := s.Latest().Device("mlx5_4").Objects[snapshot.KindQP]
	qp := &qps[slices.IndexFunc(qps, func(o snapshot.Object) bool { return o.ID == 20 })]
	want, err := driver.Named("mlx5").QPContext(qp)
	if err != nil || want.PeerGID != peer {
		t.Fatalf("got %+v, %v", want, err)
	}
	Policy{Redact: true, Key: "k"}.Apply(s)

	stored, _ := json.Marshal(qp)
	if strings.Contains(string(stored), "192.0.2.1") || strings.Contains(string(stored), `"raw"`) {
		t.Errorf("the peer is given away: %s", stored)
	}
	var read snapshot.Object
	if err := json.Unmarshal(stored, &read); err != nil {
		t.Fatal(err)
	}
	want.PeerGID = gid.Addr // the same address gets the same replacement everywhere
	if got, err := driver.Named("mlx5").QPContext(&read); err != nil || got == nil || *got != *want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}
