package snapshot

import (
	"strings"

	"rdmascope/internal/opt"
)

// The groups of CM counters: drivers/infiniband/core/cm.c.
const (
	CMTxMsgs       = "cm_tx_msgs"
	CMTxRetries    = "cm_tx_retries"
	CMRxMsgs       = "cm_rx_msgs"
	CMRxDuplicates = "cm_rx_duplicates"
)

// CMGroups and CMMessages span the CM counters.
var (
	CMGroups   = []string{CMTxMsgs, CMTxRetries, CMRxMsgs, CMRxDuplicates}
	CMMessages = []string{"req", "mra", "rej", "rep", "rtu", "dreq", "drep", "sidr_req", "sidr_rep", "lap", "apr"}
)

// Counter is one counter, as the kernel gives it.
type Counter struct {
	// Group is its folder's name: counters, hw_counters, cm_tx_msgs and so on.
	Group string            `json:"group"`
	Name  string            `json:"name"`
	Value opt.Value[uint64] `json:"value,omitzero"`
	// Reason says why Value is absent.
	Reason string `json:"reason,omitempty"`
}

// BytesPerUnit is 0 for a counter that does not count data. The standard data counters count 4-byte words.
func (c Counter) BytesPerUnit() uint64 {
	switch name := strings.TrimSuffix(c.Name, "_64"); {
	case strings.HasPrefix(c.Group, "counters") && (name == "port_xmit_data" || name == "port_rcv_data"):
		return 4
	case strings.HasSuffix(name, "_bytes") || strings.HasSuffix(name, "Octets"):
		return 1
	}
	return 0
}

// Counters is a list of counters.
type Counters []Counter

// Get returns one counter's value, if it is there and could be read.
func (cs Counters) Get(group, name string) (uint64, bool) {
	for _, c := range cs {
		if c.Name == name && c.Group == group {
			return c.Value.Get()
		}
	}
	return 0, false
}
