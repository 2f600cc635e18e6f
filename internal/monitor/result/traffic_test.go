package result

import (
	"testing"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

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
