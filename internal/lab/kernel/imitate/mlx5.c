// SPDX-License-Identifier: GPL-2.0
/* A ConnectX-6 Dx on Ethernet, as drivers/infiniband/hw/mlx5 shows it. */

#include <rdma/ib_pma.h>

#define MLX5_QPT_UMR		IB_QPT_RESERVED1
#define MLX5_QPT_HIDDEN_GSI	IB_QPT_RESERVED2
#define MLX5_OWNER		"mlx5_ib"

/* rxe's provider has no mlx5dv calls, so these say how processes' RC QPs are taken to have been created. */
static bool imitate_devx, imitate_dci;
module_param(imitate_devx, bool, 0644);
MODULE_PARM_DESC(imitate_devx, "On an imitated mlx5, processes' new RC QPs and CQs are not tracked, like DEVX's");
module_param(imitate_dci, bool, 0644);
MODULE_PARM_DESC(imitate_dci, "On an imitated mlx5, processes' new RC QPs are DC initiators, of type DRIVER");

static int mlx5_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct imitate_dev *dev = to_imitate(ibqp->device);
	bool process_rc = udata && init->qp_type == IB_QPT_RC;
	int err;

	if (!udata && init->qp_type == MLX5_QPT_UMR)
		return create_qp_as(ibqp, init, udata, MLX5_QPT_UMR, IB_QPT_UD);
	if (process_rc && imitate_devx)
		rdma_restrack_no_track(&ibqp->res);
	else if (init->qp_type == IB_QPT_DRIVER || (process_rc && imitate_dci))
		return create_qp_as(ibqp, init, udata, IB_QPT_DRIVER, IB_QPT_RC);

	err = rxe_create_qp(ibqp, init, udata);
	if (!err && init->qp_type == IB_QPT_GSI) {
		dev->gsi = ibqp;
		dev->hidden_gsi.device = ibqp->device;
		dev->hidden_gsi.real_qp = &dev->hidden_gsi;
		dev->hidden_gsi.qp_type = MLX5_QPT_HIDDEN_GSI;
		dev->hidden_gsi.qp_num = 1;
		dev->hidden_gsi.port = RXE_PORT;
		rdma_restrack_no_track(&dev->hidden_gsi.res);
	}
	return err;
}

static int mlx5_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr, struct uverbs_attr_bundle *attrs)
{
	if (attrs && imitate_devx)
		rdma_restrack_no_track(&ibcq->res);
	return rxe_create_cq(ibcq, attr, attrs);
}

static int mlx5_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct imitate_dev *dev = to_imitate(ibqp->device);
	struct ib_qp_attr kept = *attr;

	if (ibqp->qp_type == IB_QPT_GSI)
		return ib_modify_qp(&dev->hidden_gsi, attr, mask);
	/* The context has five bits for it, and the driver does not check. */
	kept.timeout &= 0x1f;
	return imitate_modify_qp(ibqp == &dev->hidden_gsi ? dev->gsi : ibqp, &kept, mask, udata);
}

static int mlx5_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_qp_init_attr *init)
{
	struct imitate_dev *dev = to_imitate(ibqp->device);
	int err;

	if (ibqp->qp_type == IB_QPT_GSI) {
		/* Work after the call keeps it from being a tail call, so that probes see two nested calls. */
		err = ib_query_qp(&dev->hidden_gsi, attr, mask, init);
		init->cap = attr->cap;
		return err;
	}
	if (ibqp == &dev->hidden_gsi)
		ibqp = dev->gsi;

	err = rxe_query_qp(ibqp, attr, mask, init);
	attr->path_mtu = mlx5_path_mtu(to_rqp(ibqp));
	attr->port_num = ibqp->port;
	/* The context keeps the logarithms of these two. */
	attr->max_rd_atomic = max_t(u8, attr->max_rd_atomic, 1);
	attr->max_dest_rd_atomic = max_t(u8, attr->max_dest_rd_atomic, 1);
	memset(&attr->alt_ah_attr, 0, sizeof(attr->alt_ah_attr));
	if (ibqp->qp_type != IB_QPT_RC && ibqp->qp_type != IB_QPT_UC) {
		memset(&attr->ah_attr, 0, sizeof(attr->ah_attr));
		attr->dest_qp_num = 0;
	}
	/* Only the provider knows the size of a process's send queue. */
	if (ibqp->uobject) {
		attr->cap.max_send_wr = 0;
		attr->cap.max_send_sge = 0;
	}
	init->cap = attr->cap;
	return err;
}

/* The core has put the type in already. mlx5 adds a second one, which for the UMR QP differs. */
static int mlx5_fill_qp(struct sk_buff *msg, struct ib_qp *ibqp)
{
	if (ibqp->qp_type < IB_QPT_DRIVER)
		return 0;
	if (nla_put_string(msg, RDMA_NLDEV_ATTR_RES_SUBTYPE, ibqp->qp_type == MLX5_QPT_UMR ? "REG_UMR" : "DCI"))
		return -EMSGSIZE;
	return nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_TYPE, IB_QPT_DRIVER);
}

static int start_umr_qp(struct ib_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT, .port_num = RXE_PORT };
	int err;

	err = ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY);
	if (err)
		return err;
	attr.qp_state = IB_QPS_RTR;
	err = ib_modify_qp(qp, &attr, IB_QP_STATE);
	if (err)
		return err;
	attr.qp_state = IB_QPS_RTS;
	return ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN);
}

/* Creates the PD, CQ and QP with which the driver updates memory keys. Nothing is ever posted to them here. */
static struct ib_qp *create_umr(struct ib_device *dev)
{
	struct ib_qp_init_attr init = {
		.qp_type = MLX5_QPT_UMR,
		.port_num = RXE_PORT,
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
	};
	struct ib_pd *pd;
	struct ib_qp *qp;
	int err;

	pd = __ib_alloc_pd(dev, 0, MLX5_OWNER);
	if (IS_ERR(pd))
		return ERR_CAST(pd);
	init.send_cq = __ib_alloc_cq(dev, NULL, 128, 0, IB_POLL_SOFTIRQ, MLX5_OWNER);
	err = PTR_ERR_OR_ZERO(init.send_cq);
	if (err)
		goto free_pd;
	init.recv_cq = init.send_cq;
	qp = ib_create_qp_kernel(pd, &init, MLX5_OWNER);
	err = PTR_ERR_OR_ZERO(qp);
	if (err)
		goto free_cq;
	err = start_umr_qp(qp);
	if (!err)
		return qp;

	ib_destroy_qp(qp);
free_cq:
	ib_free_cq(init.send_cq);
free_pd:
	ib_dealloc_pd(pd);
	return ERR_PTR(err);
}

static struct ib_mr *mlx5_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				      struct ib_udata *udata)
{
	struct imitate_dev *dev = to_imitate(pd->device);
	struct ib_qp *qp;

	mutex_lock(&dev->umr_lock);
	qp = dev->umr_qp ?: create_umr(pd->device);
	if (!IS_ERR(qp))
		dev->umr_qp = qp;
	mutex_unlock(&dev->umr_lock);
	if (IS_ERR(qp))
		return ERR_CAST(qp);
	return rxe_reg_user_mr(pd, start, length, iova, access, udata);
}

static void mlx5_dealloc(struct ib_device *dev)
{
	struct ib_qp *qp = to_imitate(dev)->umr_qp;

	if (qp) {
		struct ib_cq *cq = qp->send_cq;
		struct ib_pd *pd = qp->pd;

		ib_destroy_qp(qp);
		ib_free_cq(cq);
		ib_dealloc_pd(pd);
	}
	rxe_dealloc(dev);
}

/* Answers the performance queries behind a port's "counters" folder. Traffic is counted there only. */
static int mlx5_process_mad(struct ib_device *dev, int flags, u32 port, const struct ib_wc *wc, const struct ib_grh *grh,
			    const struct ib_mad *in, struct ib_mad *out, size_t *out_size, u16 *out_pkey_index)
{
	struct rxe_dev *rxe = to_rdev(dev);
	void *answer = out->data + 40;

	if (wc || in->mad_hdr.mgmt_class != IB_MGMT_CLASS_PERF_MGMT)
		return IB_MAD_RESULT_SUCCESS;

	if (in->mad_hdr.attr_id == IB_PMA_CLASS_PORT_INFO) {
		struct ib_class_port_info *info = answer;

		info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
	} else if (in->mad_hdr.attr_id == IB_PMA_PORT_COUNTERS_EXT) {
		struct ib_pma_portcounters_ext *counters = answer;

		counters->port_xmit_data = cpu_to_be64(read_event(rxe, EV_TX_BYTES) / 4);
		counters->port_rcv_data = cpu_to_be64(read_event(rxe, EV_RX_BYTES) / 4);
		counters->port_xmit_packets = cpu_to_be64(read_event(rxe, EV_TX_PKTS));
		counters->port_rcv_packets = cpu_to_be64(read_event(rxe, EV_RX_PKTS));
		counters->port_unicast_xmit_packets = counters->port_xmit_packets;
		counters->port_unicast_rcv_packets = counters->port_rcv_packets;
	} else {
		struct ib_pma_portcounters *counters = answer;

		counters->link_downed_counter = min_t(u64, read_event(rxe, EV_RXE + RXE_CNT_LINK_DOWNED), U8_MAX);
	}
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static const struct rdma_stat_desc mlx5_counters[] = {
	COUNTER("rx_write_requests", EV_RX_WRITES),
	COUNTER("rx_read_requests", EV_RX_READS),
	COUNTER("rx_atomic_requests", EV_RX_ATOMICS),
	STILL("rx_dct_connect"),
	RXE_COUNTER("out_of_buffer", RXE_CNT_SND_RNR),
	RXE_COUNTER("out_of_sequence", RXE_CNT_OUT_OF_SEQ_REQ),
	RXE_COUNTER("duplicate_request", RXE_CNT_DUP_REQ),
	RXE_COUNTER("rnr_nak_retry_err", RXE_CNT_RCV_RNR),
	RXE_COUNTER("packet_seq_err", RXE_CNT_RCV_SEQ_ERR),
	STILL("implied_nak_seq_err"),
	RXE_COUNTER("local_ack_timeout_err", RXE_CNT_COMP_RETRY),
	COUNTER("resp_local_length_error", EV_RESP_LOCAL_LENGTH),
	COUNTER("resp_cqe_error", EV_RESP_ERROR),
	COUNTER("req_cqe_error", EV_REQ_ERROR),
	COUNTER("req_remote_invalid_request", EV_REQ_REMOTE_INVALID),
	COUNTER("req_remote_access_errors", EV_REQ_REMOTE_ACCESS),
	COUNTER("resp_remote_access_errors", EV_RESP_REMOTE_ACCESS),
	COUNTER("resp_cqe_flush_error", EV_RESP_FLUSH),
	COUNTER("req_cqe_flush_error", EV_REQ_FLUSH),
	RXE_COUNTER("req_transport_retries_exceeded", RXE_CNT_RETRY_EXCEEDED),
	RXE_COUNTER("req_rnr_retries_exceeded", RXE_CNT_RNR_RETRY_EXCEEDED),
	STILL("roce_adp_retrans"), STILL("roce_adp_retrans_to"),
	STILL("roce_slow_restart"), STILL("roce_slow_restart_cnps"), STILL("roce_slow_restart_trans"),
	STILL("rp_cnp_ignored"), STILL("rp_cnp_handled"), STILL("np_ecn_marked_roce_packets"), STILL("np_cnp_sent"),
	STILL("rx_icrc_encapsulated"),
};

FIXED_ATTR(mlx5, hca_type, "MT4125");
FIXED_ATTR(mlx5, hw_rev, "0");
FIXED_ATTR(mlx5, board_id, "MT_0000000359");

static struct attribute *mlx5_attrs[] = { &mlx5_hca_type.attr, &mlx5_hw_rev.attr, &mlx5_board_id.attr, NULL };
static const struct attribute_group mlx5_attr_group = { .attrs = mlx5_attrs };

static const struct ib_device_ops mlx5_ops = {
	.create_cq = mlx5_create_cq,
	.create_qp = mlx5_create_qp,
	.dealloc_driver = mlx5_dealloc,
	.device_group = &mlx5_attr_group,
	.fill_res_cq_entry_raw = mlx5_fill_raw_cq,
	.fill_res_mr_entry_raw = mlx5_fill_raw_mr,
	.fill_res_qp_entry = mlx5_fill_qp,
	.fill_res_qp_entry_raw = mlx5_fill_raw_qp,
	.modify_qp = mlx5_modify_qp,
	.process_mad = mlx5_process_mad,
	.query_qp = mlx5_query_qp,
	.reg_user_mr = mlx5_reg_user_mr,
};

static const struct imitation mlx5_imitation = {
	.type = "mlx5",
	.pci_driver = "mlx5_core",
	.vendor = 0x15b3,
	.device = 0x101d,
	.description = "MT4125 ConnectX6Dx (imitated)",
	.firmware = "22.41.1000",
	.counters = mlx5_counters,
	.num_counters = ARRAY_SIZE(mlx5_counters),
	.ops = &mlx5_ops,
};
