package driver

// efa drives Amazon's Elastic Fabric Adapter. Its counters are in drivers/infiniband/hw/efa/efa_verbs.c.
func efa() *Driver {
	return &Driver{
		Name: "efa", Module: "efa", Provider: "efa",
		ModulePrefixes:   []string{"efa"},
		FunctionPrefixes: []string{"efa_"},
		VariablePrefixes: []string{"EFA_"},
		Libraries:        []string{"libefa"},
		Counters: map[Meaning][]string{
			BytesReceived:   {"rx_bytes"},
			BytesSent:       {"tx_bytes"},
			PacketsReceived: {"rx_pkts"},
			PacketsSent:     {"tx_pkts"},
		},
		OwnTimers: "EFA's SRD QPs have no ACK timeout or retry count: the adapter decides when to resend",
	}
}
