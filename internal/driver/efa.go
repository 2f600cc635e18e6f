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
			AckTimeout:      {"retrans_timeout_events"},
			PeerSilent:      {"unresponsive_remote_events", "impaired_remote_conn_events"},
			Loss:            {"rx_drops"},
			FailedWork:      {"rdma_read_wr_err", "rdma_write_wr_err"},
		},
		CloudFabric:   true,
		MapsGPUMemory: true,
		OwnTimers:     "EFA's SRD QPs have no ACK timeout or retry count: the adapter decides when to resend",
	}
}
