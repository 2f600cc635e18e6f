package monitor

import (
	"context"
	"testing"
	"time"

	"rdmascope/internal/collect"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

func TestLimitsAreAskedAgainOnlyAfterAChange(t *testing.T) {
	asked, s := 0, snapshottest.Host()
	cache := limitCache{query: func(context.Context, string, func()) (collect.DeviceQuery, error) {
		asked++
		return collect.DeviceQuery{}, nil
	}}
	for i, change := range []func(){
		func() {},
		func() { s.Network.Interfaces[0].MTU = 1500 },
		func() { s.Devices[0].Index.V++ },
		func() { s.Latest().Time = s.Latest().Time.Add(limitLifetime) },
	} {
		change()
		for range 3 {
			_, _ = cache.get(t.Context(), "mlx5_4", nil)
			cache.review(s)
		}
		if asked != i+1 {
			t.Errorf("asked %d times after change %d", asked, i)
		}
	}
}

func TestSlowSurveysRestLonger(t *testing.T) {
	if quick, slow := Rest(15*time.Second, time.Second), Rest(15*time.Second, 10*time.Second); quick != 14*time.Second || slow != 30*time.Second {
		t.Error(quick, slow)
	}
}

func TestTraffic(t *testing.T) {
	two := opt.Of[uint64](2)
	got := TrafficOf(snapshot.Counters{
		{Group: "counters", Name: "port_rcv_data", Value: two}, {Group: "counters", Name: "port_xmit_data"}, {Group: "hw_counters", Name: "tx_bytes", Value: two},
		{Group: "hw_counters", Name: "ip4InPkts", Value: two}, {Group: "hw_counters", Name: "ip6InPkts", Value: two},
	})
	if got != (Traffic{ReceivedBytes: opt.Of[uint64](8), ReceivedPackets: opt.Of[uint64](4)}) {
		t.Errorf("%+v", got)
	}
}

func TestCountsErrors(t *testing.T) {
	for name, want := range map[string]bool{
		"symbol_error": true, "out_of_buffer": true, "local_ack_timeout_err": true, "req_cqe_flush_error": false, "sent_pkts": false, "ack_deferred": false,
	} {
		if CountsErrors(snapshot.Counter{Name: name}) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}
