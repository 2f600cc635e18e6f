package exporter

import (
	"sync"

	"rdmascope/internal/snapshot"
)

const (
	compatPrefix = "node_infiniband_"
	compatHelp   = "As node_exporter's infiniband collector has it."
)

var (
	compatInfo          = &family{compatPrefix + "info", gauge, "board_id device firmware_version hca_type", compatHelp}
	compatState         = &family{compatPrefix + "state_id", gauge, "device port", compatHelp}
	compatPhysicalState = &family{compatPrefix + "physical_state_id", gauge, "device port", compatHelp}
	compatRate          = &family{compatPrefix + "rate_bytes_per_second", gauge, "device port", compatHelp}
)

// compatCounters gives node_exporter's families by the counter's path in a port's folder.
var compatCounters = sync.OnceValue(func() map[[2]string]*family {
	families := map[[2]string]*family{}
	for group, names := range map[string]map[string]string{
		"counters": {
			"excessive_buffer_overrun_errors": "excessive_buffer_overrun_errors",
			"link_downed":                     "link_downed",
			"link_error_recovery":             "link_error_recovery",
			"local_link_integrity_errors":     "local_link_integrity_errors",
			"multicast_rcv_packets":           "multicast_packets_received",
			"multicast_xmit_packets":          "multicast_packets_transmitted",
			"port_rcv_constraint_errors":      "port_constraint_errors_received",
			"port_xmit_constraint_errors":     "port_constraint_errors_transmitted",
			"port_rcv_data":                   "port_data_received_bytes",
			"port_xmit_data":                  "port_data_transmitted_bytes",
			"port_rcv_discards":               "port_discards_received",
			"port_xmit_discards":              "port_discards_transmitted",
			"port_rcv_errors":                 "port_errors_received",
			"port_rcv_packets":                "port_packets_received",
			"port_xmit_packets":               "port_packets_transmitted",
			"port_rcv_remote_physical_errors": "port_receive_remote_physical_errors",
			"port_rcv_switch_relay_errors":    "port_receive_switch_relay_errors",
			"port_xmit_wait":                  "port_transmit_wait",
			"symbol_error":                    "symbol_error",
			"unicast_rcv_packets":             "unicast_packets_received",
			"unicast_xmit_packets":            "unicast_packets_transmitted",
			"VL15_dropped":                    "vl15_dropped",
		},
		"counters_ext": {
			"port_multicast_rcv_packets":  "legacy_multicast_packets_received",
			"port_multicast_xmit_packets": "legacy_multicast_packets_transmitted",
			"port_rcv_data_64":            "legacy_data_received_bytes",
			"port_rcv_packets_64":         "legacy_packets_received",
			"port_unicast_rcv_packets":    "legacy_unicast_packets_received",
			"port_unicast_xmit_packets":   "legacy_unicast_packets_transmitted",
			"port_xmit_data_64":           "legacy_data_transmitted_bytes",
			"port_xmit_packets_64":        "legacy_packets_transmitted",
		},
	} {
		for file, name := range names {
			families[[2]string{group, file}] = &family{compatPrefix + name + "_total", counter, "device port", compatHelp}
		}
	}
	return families
})

func (p *page) addCompat(s *snapshot.Snapshot, device *snapshot.Device) {
	name := device.Name
	p.add(compatInfo, 1, device.BoardID, name, device.Firmware, device.Model)
	for _, port := range device.Ports {
		number := portLabel(port)
		addKnown(p, compatState, port.State, name, number)
		addKnown(p, compatPhysicalState, port.PhysState, name, number)
		if bits, ok := port.Rate.BitsPerSecond(); ok {
			p.add(compatRate, bits/8, name, number)
		}
		for _, c := range s.Latest().Device(name).Counters[port.Number] {
			if f := compatCounters()[[2]string{c.Group, c.Name}]; f != nil && c.Value.OK {
				p.add(f, float64(c.Scaled().V), name, number)
			}
		}
	}
}
