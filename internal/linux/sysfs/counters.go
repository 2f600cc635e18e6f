package sysfs

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"rdmascope/internal/linux/pseudofs"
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

// CMCounters reads those of a port's 4 × 11 CM counters that exist, and names the folder that holds their groups.
// The error is fs.ErrNotExist if there is none, as on iWARP or without ib_cm.
func (f FS) CMCounters(device string, port uint32) (counters Counters, root string, err error) {
	dir := f.portDir(device, port)
	layouts := []pseudofs.Dir{
		dir, dir.Sub("counters"), dir.Sub("hw_counters"),
		f.root.Sub("class/infiniband_cm/" + device + "/" + pseudofs.Name(port)),
		f.deviceDir(device).Sub(device + "/" + pseudofs.Name(port)), // where that class keeps its files
	}
	for _, layout := range layouts {
		if !layout.Has(".") {
			continue
		}
		for _, group := range CMGroups {
			if layout.Has(group) {
				counters = appendCounters(counters, layout.Sub(group), group, CMMessages)
			}
		}
		if len(counters) > 0 {
			return counters, layout.Path(), nil
		}
	}
	return nil, "", fmt.Errorf("no CM counters under %s: %w", dir.Path(), fs.ErrNotExist)
}

// PortCounters reads every counter of a port, whatever its name: the standard ones, the driver's and the CM's.
func (f FS) PortCounters(device string, port uint32) Counters {
	counters := readGroups(f.portDir(device, port), "counters", "counters_ext", "hw_counters")
	cm, _, _ := f.CMCounters(device, port)
	return append(counters, cm...)
}

// DeviceCounters reads the counters that some drivers keep for the whole device.
func (f FS) DeviceCounters(device string) Counters {
	return readGroups(f.deviceDir(device), "hw_counters", "diag_counters")
}

func readGroups(parent pseudofs.Dir, groups ...string) Counters {
	var counters Counters
	for _, group := range groups {
		dir := parent.Sub(group)
		names, err := dir.Names()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			counters = append(counters, Counter{Group: group, Name: "*", Reason: pseudofs.Cause(err)})
		}
		// These two are controls, not counters.
		names = slices.DeleteFunc(names, func(name string) bool { return name == "lifespan" || name == "clear_diag" })
		counters = appendCounters(counters, dir, group, names)
	}
	return counters
}

func appendCounters(counters Counters, dir pseudofs.Dir, group string, names []string) Counters {
	counters = slices.Grow(counters, len(names))
	dir.EachUint(names, func(name string, value uint64, err error) {
		switch {
		case err == nil:
			counters = append(counters, Counter{Group: group, Name: name, Value: opt.Of(value)})
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EISDIR):
			counters = append(counters, Counter{Group: group, Name: name, Reason: pseudofs.Cause(err)})
		}
	})
	return counters
}
