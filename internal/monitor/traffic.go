package monitor

import (
	"slices"
	"strings"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// Traffic is what a port has carried, whatever its driver calls the counters.
type Traffic struct {
	ReceivedBytes, SentBytes, ReceivedPackets, SentPackets opt.Value[uint64]
}

// TrafficOf prefers the 64-bit counters, then the standard ones, then those of rxe, EFA, bnxt_re and irdma.
func TrafficOf(counters snapshot.Counters) Traffic {
	return Traffic{
		ReceivedBytes:   first(counters, "port_rcv_data_64", "port_rcv_data", "rcvd_bytes", "rx_bytes", "ip4InOctets+ip6InOctets"),
		SentBytes:       first(counters, "port_xmit_data_64", "port_xmit_data", "sent_bytes", "tx_bytes", "ip4OutOctets+ip6OutOctets"),
		ReceivedPackets: first(counters, "port_rcv_packets_64", "port_rcv_packets", "rcvd_pkts", "rx_pkts", "ip4InPkts+ip6InPkts"),
		SentPackets:     first(counters, "port_xmit_packets_64", "port_xmit_packets", "sent_pkts", "tx_pkts", "ip4OutPkts+ip6OutPkts"),
	}
}

// first gives the first of some sums of counters that the port has. If that cannot be read just now, no other stands
// in for it, which would look like a jump.
func first(counters snapshot.Counters, sums ...string) opt.Value[uint64] {
	for _, sum := range sums {
		total, found := opt.Of[uint64](0), false
		for name := range strings.SplitSeq(sum, "+") {
			if i := slices.IndexFunc(counters, func(c snapshot.Counter) bool { return c.Name == name }); i >= 0 {
				found, total.V, total.OK = true, total.V+InBaseUnit(counters[i]), total.OK && counters[i].Value.OK
			}
		}
		if found {
			return total
		}
	}
	return opt.Value[uint64]{}
}

// InBaseUnit gives a data counter in bytes, and any other as it is.
func InBaseUnit(c snapshot.Counter) uint64 { return c.Value.V * max(1, c.BytesPerUnit()) }

// ErrorWords are in the names of the counters that count something going wrong.
const ErrorWords = "err|discard|drop|downed|out_of_|duplicate|retrans|retry|nak|timeout"

// CountsErrors guesses from the name, as drivers have hundreds. Flushes follow every orderly disconnect, and are none.
func CountsErrors(c snapshot.Counter) bool {
	if c.Group == snapshot.CMTxRetries {
		return true
	}
	name := strings.ToLower(c.Name)
	if strings.Contains(name, "flush") || strings.HasSuffix(name, "cqe_error") || strings.Contains(name, "deferred") {
		return false
	}
	for word := range strings.SplitSeq(ErrorWords, "|") {
		if strings.Contains(name, word) {
			return true
		}
	}
	return false
}
