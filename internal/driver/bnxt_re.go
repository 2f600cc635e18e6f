package driver

// bnxtRE drives Broadcom's NetXtreme. Its counters are in drivers/infiniband/hw/bnxt_re/hw_counters.c.
func bnxtRE() *Driver {
	return &Driver{
		Name: "bnxt_re", Parents: []string{"bnxt_en"}, Module: "bnxt_re", Provider: "bnxt_re", DevicePrefix: "bnxt_re",
		ModulePrefixes:   []string{"bnxt"},
		FunctionPrefixes: []string{"bnxt_re_", "bnxt_qplib_"},
		VariablePrefixes: []string{"BNXT_"},
		Counters: map[Meaning][]string{
			BytesReceived:   {"rx_bytes"},
			BytesSent:       {"tx_bytes"},
			PacketsReceived: {"rx_pkts"},
			PacketsSent:     {"tx_pkts"},
			NoReceivePosted: {"rx_out_of_buffer", "res_oob_drop_count"},
			RNRNAKReceived:  {"rnr_naks_rcvd"},
			AckTimeout:      {"to_retransmits"},
			RetriesExceeded: {"max_retry_exceeded"},
			Loss:            {"seq_err_naks_rcvd", "oos_drop_count", "rx_roce_discards", "tx_roce_discards"},
			FailedWork: {
				"bad_resp_err", "local_qp_op_err", "local_protection_err", "mem_mgmt_op_err", "remote_invalid_req_err", "remote_access_err",
				"remote_op_err", "res_length_mismatch", "res_exceeds_wqe", "res_rx_invalid_rkey", "res_tx_invalid_rkey",
			},
		},
		Statistics: map[Meaning][]string{Damage: {"rx_fcs_err_frames"}},
		// Its query leaves out the path's port, so that path cannot be used to create an address handle.
		QueryGivesAckTimeout: true,
	}
}
