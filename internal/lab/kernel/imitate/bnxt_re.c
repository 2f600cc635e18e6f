// SPDX-License-Identifier: GPL-2.0
/* A Broadcom BCM57508, as drivers/infiniband/hw/bnxt_re shows it. */

static int bnxt_re_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_qp_init_attr *init)
{
	int err = rxe_query_qp(ibqp, attr, mask, init);

	/* The driver does not write these. They are 0 here, as on a kernel that clears its allocations. */
	rdma_ah_set_port_num(&attr->ah_attr, 0);
	memset(&attr->alt_ah_attr, 0, sizeof(attr->alt_ah_attr));
	attr->port_num = 1;
	return err;
}

static const struct rdma_stat_desc bnxt_re_counters[] = {
	COUNTER("active_pds", EV_PDS),
	COUNTER("active_ahs", EV_AHS),
	COUNTER("active_qps", EV_QPS),
	STILL("active_rc_qps"), STILL("active_ud_qps"),
	COUNTER("active_srqs", EV_SRQS),
	COUNTER("active_cqs", EV_CQS),
	COUNTER("active_mrs", EV_MRS),
	COUNTER("active_mws", EV_MWS),
	STILL("watermark_pds"), STILL("watermark_ahs"), STILL("watermark_qps"), STILL("watermark_rc_qps"),
	STILL("watermark_ud_qps"), STILL("watermark_srqs"), STILL("watermark_cqs"), STILL("watermark_mrs"),
	STILL("watermark_mws"), STILL("resize_cq_cnt"),
	COUNTER("rx_pkts", EV_RX_PKTS),
	COUNTER("rx_bytes", EV_RX_BYTES),
	COUNTER("tx_pkts", EV_TX_PKTS),
	COUNTER("tx_bytes", EV_TX_BYTES),
	STILL("recoverable_errors"), STILL("tx_roce_errors"),
	RXE_COUNTER("tx_roce_discards", RXE_CNT_SEND_ERR),
	STILL("rx_roce_errors"), STILL("rx_roce_discards"),
	RXE_COUNTER("to_retransmits", RXE_CNT_COMP_RETRY),
	RXE_COUNTER("seq_err_naks_rcvd", RXE_CNT_RCV_SEQ_ERR),
	RXE_COUNTER("max_retry_exceeded", RXE_CNT_RETRY_EXCEEDED),
	RXE_COUNTER("rnr_naks_rcvd", RXE_CNT_RCV_RNR),
	STILL("missing_resp"), STILL("unrecoverable_err"), STILL("bad_resp_err"), STILL("local_qp_op_err"),
	COUNTER("local_protection_err", EV_REQ_LOCAL_PROTECTION),
	STILL("mem_mgmt_op_err"),
	COUNTER("remote_invalid_req_err", EV_REQ_REMOTE_INVALID),
	COUNTER("remote_access_err", EV_REQ_REMOTE_ACCESS),
	COUNTER("remote_op_err", EV_REQ_REMOTE_OP),
	RXE_COUNTER("dup_req", RXE_CNT_DUP_REQ),
	STILL("res_exceed_max"), STILL("res_length_mismatch"),
	COUNTER("res_exceeds_wqe", EV_RESP_LOCAL_LENGTH),
	STILL("res_opcode_err"), STILL("res_rx_invalid_rkey"), STILL("res_rx_domain_err"), STILL("res_rx_no_perm"),
	STILL("res_rx_range_err"), STILL("res_tx_invalid_rkey"), STILL("res_tx_domain_err"), STILL("res_tx_no_perm"),
	STILL("res_tx_range_err"), STILL("res_irrq_oflow"), STILL("res_unsup_opcode"), STILL("res_unaligned_atomic"),
	STILL("res_rem_inv_err"), STILL("res_mem_err"), STILL("res_srq_err"), STILL("res_cmp_err"),
	STILL("res_invalid_dup_rkey"), STILL("res_wqe_format_err"), STILL("res_cq_load_err"), STILL("res_srq_load_err"),
	STILL("res_tx_pci_err"), STILL("res_rx_pci_err"),
	RXE_COUNTER("oos_drop_count", RXE_CNT_OUT_OF_SEQ_REQ),
	COUNTER("tx_atomic_req", EV_TX_ATOMICS),
	COUNTER("tx_read_req", EV_TX_READS),
	STILL("tx_read_resp"),
	COUNTER("tx_write_req", EV_TX_WRITES),
	COUNTER("tx_send_req", EV_TX_SENDS),
	COUNTER("tx_roce_only_pkts", EV_TX_PKTS),
	COUNTER("tx_roce_only_bytes", EV_TX_BYTES),
	COUNTER("rx_atomic_req", EV_RX_ATOMICS),
	COUNTER("rx_read_req", EV_RX_READS),
	STILL("rx_read_resp"),
	COUNTER("rx_write_req", EV_RX_WRITES),
	COUNTER("rx_send_req", EV_RX_SENDS),
	COUNTER("rx_roce_only_pkts", EV_RX_PKTS),
	COUNTER("rx_roce_only_bytes", EV_RX_BYTES),
	COUNTER("rx_roce_good_pkts", EV_RX_PKTS),
	COUNTER("rx_roce_good_bytes", EV_RX_BYTES),
	RXE_COUNTER("rx_out_of_buffer", RXE_CNT_SND_RNR),
	STILL("tx_cnp_pkts"), STILL("rx_cnp_pkts"), STILL("rx_ecn_marked_pkts"),
	STILL("pacing_reschedule"), STILL("pacing_complete"), STILL("pacing_alerts"), STILL("db_fifo_register"),
};

#define BNXT_RE_DESCRIPTION "Broadcom NetXtreme-C/E (imitated)"

FIXED_ATTR(bnxt_re, hca_type, BNXT_RE_DESCRIPTION);
FIXED_ATTR(bnxt_re, hw_rev, "0x14e4");

static struct attribute *bnxt_re_attrs[] = { &bnxt_re_hca_type.attr, &bnxt_re_hw_rev.attr, NULL };
static const struct attribute_group bnxt_re_attr_group = { .attrs = bnxt_re_attrs };

static const struct ib_device_ops bnxt_re_ops = {
	.create_qp = create_qp_unless_uc,
	.device_group = &bnxt_re_attr_group,
	.query_qp = bnxt_re_query_qp,
};

static const struct imitation bnxt_re_imitation = {
	.type = "bnxt_re",
	.pci_driver = "bnxt_en",
	.vendor = 0x14e4,
	.device = 0x1750,
	.description = BNXT_RE_DESCRIPTION,
	.firmware = "230.0.156.0",
	.counters = bnxt_re_counters,
	.num_counters = ARRAY_SIZE(bnxt_re_counters),
	.ops = &bnxt_re_ops,
};
