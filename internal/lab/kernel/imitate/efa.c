// SPDX-License-Identifier: GPL-2.0
/*
 * An Elastic Fabric Adapter, as drivers/infiniband/hw/efa shows it.
 *
 * A real one has neither RC nor a connection manager. Here a process's RC QP stands for an SRD QP, and the port stays
 * a RoCE port, so that ordinary programs can make a job.
 */

static int efa_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	if (init->srq)
		return -EOPNOTSUPP;
	if (udata && (init->qp_type == IB_QPT_RC || init->qp_type == IB_QPT_DRIVER))
		return create_qp_as(ibqp, init, udata, IB_QPT_DRIVER, IB_QPT_RC);
	/* EFA has no QP 1. */
	if (init->qp_type == IB_QPT_GSI)
		rdma_restrack_no_track(&ibqp->res);
	return create_qp_unless_uc(ibqp, init, udata);
}

static int efa_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_qp_init_attr *init)
{
	const int known = IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY | IB_QP_SQ_PSN | IB_QP_CAP |
			  IB_QP_RNR_RETRY;
	struct ib_qp_attr all;

	if (mask & ~known)
		return -EOPNOTSUPP;

	rxe_query_qp(ibqp, &all, mask, init);
	*attr = (struct ib_qp_attr){
		.qp_state = all.qp_state,
		.qkey = all.qkey,
		.sq_psn = all.sq_psn,
		.sq_draining = all.sq_draining,
		.port_num = 1,
		.rnr_retry = all.rnr_retry,
		.cap = all.cap,
	};
	return 0;
}

static const struct rdma_stat_desc efa_counters[] = {
	COUNTER("tx_bytes", EV_TX_BYTES),
	COUNTER("tx_pkts", EV_TX_PKTS),
	COUNTER("rx_bytes", EV_RX_BYTES),
	COUNTER("rx_pkts", EV_RX_PKTS),
	RXE_COUNTER("rx_drops", RXE_CNT_SND_RNR),
	STILL("send_bytes"),
	COUNTER("send_wrs", EV_TX_SENDS),
	STILL("recv_bytes"),
	COUNTER("recv_wrs", EV_RX_SENDS),
	COUNTER("rdma_read_wrs", EV_TX_READS),
	STILL("rdma_read_bytes"), STILL("rdma_read_wr_err"), STILL("rdma_read_resp_bytes"),
	COUNTER("rdma_write_wrs", EV_TX_WRITES),
	STILL("rdma_write_bytes"), STILL("rdma_write_wr_err"), STILL("rdma_write_recv_bytes"),
	/* The rest are in Amazon's own driver, and in kernels after 6.12. */
	STILL("retrans_bytes"), STILL("retrans_pkts"),
	RXE_COUNTER("retrans_timeout_events", RXE_CNT_COMP_RETRY),
	RXE_COUNTER("unresponsive_remote_events", RXE_CNT_RETRY_EXCEEDED),
	STILL("impaired_remote_conn_events"),
};

static const struct rdma_stat_desc efa_device_counters[] = {
	STILL("submitted_cmds"), STILL("completed_cmds"), STILL("cmds_err"), STILL("no_completion_cmds"),
	STILL("keep_alive_rcvd"), STILL("alloc_pd_err"), STILL("create_qp_err"), STILL("create_cq_err"),
	STILL("reg_mr_err"), STILL("alloc_ucontext_err"), STILL("create_ah_err"), STILL("mmap_err"),
};

static struct rdma_hw_stats *efa_alloc_device_stats(struct ib_device *dev)
{
	return rdma_alloc_hw_stats_struct(efa_device_counters, ARRAY_SIZE(efa_device_counters),
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

static const struct ib_device_ops efa_ops = {
	.alloc_hw_device_stats = efa_alloc_device_stats,
	.create_qp = efa_create_qp,
	.query_qp = efa_query_qp,
};

static const struct imitation efa_imitation = {
	.type = "efa",
	.pci_driver = "efa",
	.vendor = 0x1d0f,
	.device = 0xefa1,
	.description = "EFA (imitated)",
	.firmware = "",
	.counters = efa_counters,
	.num_counters = ARRAY_SIZE(efa_counters),
	.ops = &efa_ops,
};
