package driver

// irdma drives Intel's E810 and X722. Its counters are in drivers/infiniband/hw/irdma/verbs.c.
func irdma() *Driver {
	return &Driver{
		Name: "irdma", Parents: []string{"ice", "i40e"}, Module: "irdma", Provider: "irdma", DevicePrefix: "irdma",
		ModulePrefixes:   []string{"irdma", "ice", "i40e"},
		FunctionPrefixes: []string{"irdma_"},
		VariablePrefixes: []string{"IRDMA_"},
		Counters: map[Meaning][]string{
			BytesReceived:   {"ip4InOctets", "ip6InOctets"},
			BytesSent:       {"ip4OutOctets", "ip6OutOctets"},
			PacketsReceived: {"ip4InPkts", "ip6InPkts"},
			PacketsSent:     {"ip4OutPkts", "ip6OutPkts"},
			// The kernel's driver has no RNR counters. Intel's own has these.
			NoReceivePosted: {"RNR sent"},
			RNRNAKReceived:  {"RNR received"},
			AckTimeout:      {"RetransSegs", "tcpRetransSegs"},
			Loss:            {"ip4InDiscards", "ip6InDiscards"},
		},
		// irdma_modify_qp_roce reads neither timer, and irdma_query_qp answers from the driver's own memory.
		OwnTimers:           "irdma ignores the ACK timeout that a program sets",
		QueryOmitsPath:      true,
		QueryGivesFirstPSNs: true,
	}
}
