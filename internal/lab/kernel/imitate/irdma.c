// SPDX-License-Identifier: GPL-2.0
/* An Intel E810 in RoCE mode, as drivers/infiniband/hw/irdma shows it. */

/*
 * irdma never passes on the ACK timeout or the RNR timer that it is given. The source does not say what the adapter
 * uses in their place, so these two are made up: 268 ms and 0.64 ms.
 */
#define IRDMA_ACK_TIMEOUT	16
#define IRDMA_RNR_TIMER		12

static int irdma_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct ib_qp_attr kept = *attr;

	kept.timeout = IRDMA_ACK_TIMEOUT;
	kept.min_rnr_timer = IRDMA_RNR_TIMER;
	return rxe_modify_qp(ibqp, &kept, mask, udata);
}

/* irdma answers from what it remembers, without asking the adapter. It gives no path at all. */
static int irdma_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_qp_init_attr *init)
{
	struct ib_qp_attr *set = &to_rqp(ibqp)->attr;
	struct ib_qp_attr all;

	rxe_query_qp(ibqp, &all, mask, init);
	*attr = (struct ib_qp_attr){
		.qp_state = all.qp_state,
		.cur_qp_state = all.qp_state,
		.cap = all.cap,
		.qp_access_flags = all.qp_access_flags,
		.port_num = 1,
		.path_mtu = all.path_mtu,
		.qkey = all.qkey,
		.rq_psn = set->rq_psn,
		.sq_psn = set->sq_psn,
		.dest_qp_num = all.dest_qp_num,
		/* It gives the key, not its index. */
		.pkey_index = IB_DEFAULT_PKEY_FULL,
		.retry_cnt = all.retry_cnt,
		.rnr_retry = all.rnr_retry,
		.max_rd_atomic = all.max_rd_atomic,
		.max_dest_rd_atomic = all.max_dest_rd_atomic,
	};
	*init = (struct ib_qp_init_attr){
		.event_handler = init->event_handler,
		.qp_context = init->qp_context,
		.send_cq = init->send_cq,
		.recv_cq = init->recv_cq,
		.cap = all.cap,
	};
	return 0;
}

static const struct rdma_stat_desc irdma_counters[] = {
	STILL("ip4InDiscards"), STILL("ip4InTruncatedPkts"), STILL("ip4OutNoRoutes"),
	STILL("ip6InDiscards"), STILL("ip6InTruncatedPkts"), STILL("ip6OutNoRoutes"),
	RXE_COUNTER("tcpRetransSegs", RXE_CNT_COMP_RETRY),
	STILL("tcpInOptErrors"), STILL("tcpInProtoErrors"), STILL("rxVlanErrors"),
	COUNTER("ip4InOctets", EV_RX_BYTES4),
	COUNTER("ip4InPkts", EV_RX_PKTS4),
	STILL("ip4InReasmRqd"), STILL("ip4InMcastPkts"),
	COUNTER("ip4OutOctets", EV_TX_BYTES4),
	COUNTER("ip4OutPkts", EV_TX_PKTS4),
	STILL("ip4OutSegRqd"), STILL("ip4OutMcastPkts"),
	COUNTER("ip6InOctets", EV_RX_BYTES6),
	COUNTER("ip6InPkts", EV_RX_PKTS6),
	STILL("ip6InReasmRqd"), STILL("ip6InMcastPkts"),
	COUNTER("ip6OutOctets", EV_TX_BYTES6),
	COUNTER("ip6OutPkts", EV_TX_PKTS6),
	STILL("ip6OutSegRqd"), STILL("ip6OutMcastPkts"),
	STILL("tcpInSegs"), STILL("tcpOutSegs"),
	COUNTER("iwInRdmaReads", EV_RX_READS),
	COUNTER("iwInRdmaSends", EV_RX_SENDS),
	COUNTER("iwInRdmaWrites", EV_RX_WRITES),
	COUNTER("iwOutRdmaReads", EV_TX_READS),
	COUNTER("iwOutRdmaSends", EV_TX_SENDS),
	COUNTER("iwOutRdmaWrites", EV_TX_WRITES),
	STILL("iwRdmaBnd"), STILL("iwRdmaInv"),
	STILL("ip4InMcastOctets"), STILL("ip4OutMcastOctets"), STILL("ip6InMcastOctets"), STILL("ip6OutMcastOctets"),
	COUNTER("RxUDP", EV_RX_PKTS),
	COUNTER("TxUDP", EV_TX_PKTS),
	STILL("RxECNMrkd"), STILL("cnpHandled"), STILL("cnpIgnored"), STILL("cnpSent"),
};

static const struct ib_device_ops irdma_ops = {
	.create_qp = create_qp_unless_uc,
	.modify_qp = irdma_modify_qp,
	.query_qp = irdma_query_qp,
};

static const struct imitation irdma_imitation = {
	.type = "irdma",
	.pci_driver = "ice",
	.vendor = 0x8086,
	.device = 0x1592,
	.description = "E810 (imitated)",
	.firmware = "1.72",
	.counters = irdma_counters,
	.num_counters = ARRAY_SIZE(irdma_counters),
	.ops = &irdma_ops,
};
