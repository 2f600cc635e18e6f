// SPDX-License-Identifier: GPL-2.0
/*
 * mlx5's raw contexts, filled from rxe's live objects. The layouts are the kernel's own, from mlx5_ifc.h,
 * so a decoder that is tested here is tested against the real offsets.
 */

#include <linux/mlx5/device.h>
#include <net/netlink.h>

enum {
	SEGMENT_INFO = 0xfffe,
	SEGMENT_COMMAND = 0xfffa,
	SEGMENT_END = 0xfffb,
	/* The firmware chooses these three and lists them in a menu. A decoder must not rely on them. */
	SEGMENT_QP = 0x1000,
	SEGMENT_CQ = 0x1010,
	SEGMENT_MKEY = 0x1020,
};

/* 22.41.1000, as a major and a minor number of 8 bits and a subminor of 16. */
#define MLX5_FIRMWARE_WORD (22 << 24 | 41 << 16 | 1000)

/* Writes a segment's header, and returns the place of the next segment. */
static void *start_segment(void *at, u16 type, size_t size)
{
	MLX5_SET(resource_dump_segment_header, at, length_dw, size / 4);
	MLX5_SET(resource_dump_segment_header, at, segment_type, type);
	return at + size;
}

/* Adds a whole dump to the message. It returns the resource's zeroed payload, or NULL if there is no room. */
static void *put_dump(struct sk_buff *msg, u16 type, u32 index, size_t payload)
{
	const size_t info_size = MLX5_ST_SZ_BYTES(resource_dump_info_segment);
	const size_t command_size = MLX5_ST_SZ_BYTES(resource_dump_command_segment);
	const size_t header_size = MLX5_ST_SZ_BYTES(resource_dump_resource_segment);
	const size_t end_size = MLX5_ST_SZ_BYTES(resource_dump_terminate_segment);
	struct nlattr *raw;
	void *info, *command, *resource, *end;

	raw = nla_reserve(msg, RDMA_NLDEV_ATTR_RES_RAW, info_size + command_size + header_size + payload + end_size);
	if (!raw)
		return NULL;
	info = memset(nla_data(raw), 0, nla_len(raw));
	command = start_segment(info, SEGMENT_INFO, info_size);
	resource = start_segment(command, SEGMENT_COMMAND, command_size);
	end = start_segment(resource, type, header_size + payload);
	start_segment(end, SEGMENT_END, end_size);

	MLX5_SET(resource_dump_info_segment, info, fw_version, MLX5_FIRMWARE_WORD);
	MLX5_SET(resource_dump_command_segment, command, segment_called, type);
	MLX5_SET(resource_dump_command_segment, command, index1, index);
	MLX5_SET(resource_dump_command_segment, command, num_of_obj1, 1);
	MLX5_SET(resource_dump_resource_segment, resource, index1, index);
	return resource + header_size;
}

static u8 qpc_state(enum ib_qp_state state)
{
	static const u8 states[] = {
		[IB_QPS_RESET] = MLX5_QPC_STATE_RST,
		[IB_QPS_INIT] = MLX5_QPC_STATE_INIT,
		[IB_QPS_RTR] = MLX5_QPC_STATE_RTR,
		[IB_QPS_RTS] = MLX5_QPC_STATE_RTS,
		[IB_QPS_SQD] = MLX5_QPC_STATE_SQD,
		[IB_QPS_SQE] = MLX5_QPC_STATE_SQER,
		[IB_QPS_ERR] = MLX5_QPC_STATE_ERR,
	};

	return states[state];
}

static u8 qpc_service_type(enum ib_qp_type type)
{
	switch (type) {
	case IB_QPT_UC:
		return MLX5_QPC_ST_UC;
	case IB_QPT_UD:
		return MLX5_QPC_ST_UD;
	case IB_QPT_GSI:
		return MLX5_QPC_ST_QP1;
	case IB_QPT_DRIVER:
		return MLX5_QPC_ST_DCI;
	case IB_QPT_RESERVED1:
		return MLX5_QPC_ST_REG_UMR;
	default:
		return MLX5_QPC_ST_RC;
	}
}

/* mlx5 sets the MTU of the types that have no path. */
static enum ib_mtu mlx5_path_mtu(struct rxe_qp *qp)
{
	if (qp_type(qp) == IB_QPT_GSI)
		return IB_MTU_256;
	return qp_type(qp) == IB_QPT_UD ? IB_MTU_4096 : qp->attr.path_mtu;
}

/* The number of work requests that were ever posted to a queue. The ring's own index wraps at its size. */
static u32 queue_posted(struct rxe_queue *queue, u32 taken)
{
	return taken + ((queue_get_producer(queue, QUEUE_TYPE_FROM_CLIENT) - taken) & queue->index_mask);
}

static void fill_path(void *path, struct rxe_qp *qp)
{
	struct rxe_av *av = &qp->pri_av;

	MLX5_SET(ads, path, pkey_index, qp->attr.pkey_index);
	MLX5_SET(ads, path, vhca_port_num, qp->ibqp.port);
	MLX5_SET(ads, path, ack_timeout, qp->attr.timeout);
	/* Only these types have a peer of their own. */
	if ((qp->ibqp.qp_type != IB_QPT_RC && qp->ibqp.qp_type != IB_QPT_UC) || !av->port_num)
		return;

	MLX5_SET(ads, path, src_addr_index, av->grh.sgid_index);
	MLX5_SET(ads, path, hop_limit, av->grh.hop_limit);
	MLX5_SET(ads, path, tclass, av->grh.traffic_class);
	MLX5_SET(ads, path, dscp, av->grh.traffic_class >> 2);
	MLX5_SET(ads, path, flow_label, av->grh.flow_label);
	MLX5_SET(ads, path, udp_sport, qp->src_port);
	memcpy(MLX5_ADDR_OF(ads, path, rgid_rip), av->grh.dgid.raw, sizeof(av->grh.dgid.raw));
	memcpy(MLX5_ADDR_OF(ads, path, rmac_47_32), av->dmac, ETH_ALEN);
}

/* Each work request counts as one basic block. */
static void fill_queues(void *qpc, struct rxe_qp *qp)
{
	u32 taken = READ_ONCE(qp->sq.queue->imitate_moves);

	MLX5_SET(qpc, qpc, cqn_snd, qp->scq->elem.index);
	MLX5_SET(qpc, qpc, cqn_rcv, qp->rcq->elem.index);
	MLX5_SET(qpc, qpc, log_sq_size, order_base_2(qp->sq.queue->index_mask + 1));
	MLX5_SET(qpc, qpc, hw_sq_wqebb_counter, taken);
	MLX5_SET(qpc, qpc, sw_sq_wqebb_counter, queue_posted(qp->sq.queue, taken));
	if (qp->srq) {
		MLX5_SET(qpc, qpc, rq_type, 1);
		MLX5_SET(qpc, qpc, srqn_rmpn_xrqn, qp->srq->elem.index);
		return;
	}
	taken = READ_ONCE(qp->rq.queue->imitate_moves);
	MLX5_SET(qpc, qpc, log_rq_size, order_base_2(qp->rq.queue->index_mask + 1));
	MLX5_SET(qpc, qpc, hw_rq_counter, taken);
	MLX5_SET(qpc, qpc, sw_rq_counter, queue_posted(qp->rq.queue, taken));
}

static int mlx5_fill_raw_qp(struct sk_buff *msg, struct ib_qp *ibqp)
{
	struct rxe_qp *qp = to_rqp(ibqp);
	struct ib_qp_attr *attr = &qp->attr;
	void *out, *qpc;

	out = put_dump(msg, SEGMENT_QP, ibqp->qp_num, MLX5_BYTE_OFF(query_qp_out, qp_pas_or_qpc_ext_and_pas));
	if (!out)
		return -EMSGSIZE;
	qpc = MLX5_ADDR_OF(query_qp_out, out, qpc);

	MLX5_SET(qpc, qpc, state, qpc_state(attr->qp_state));
	MLX5_SET(qpc, qpc, st, qpc_service_type(ibqp->qp_type));
	MLX5_SET(qpc, qpc, pm_state, MLX5_QPC_PM_STATE_MIGRATED);
	MLX5_SET(qpc, qpc, pd, qp->pd->elem.index);
	MLX5_SET(qpc, qpc, mtu, mlx5_path_mtu(qp));
	MLX5_SET(qpc, qpc, q_key, attr->qkey);
	if (ibqp->qp_type != IB_QPT_DRIVER)
		MLX5_SET(qpc, qpc, remote_qpn, attr->dest_qp_num);
	fill_path(MLX5_ADDR_OF(qpc, qpc, primary_address_path), qp);

	MLX5_SET(qpc, qpc, retry_count, attr->retry_cnt);
	MLX5_SET(qpc, qpc, rnr_retry, attr->rnr_retry);
	MLX5_SET(qpc, qpc, cur_retry_count, qp->comp.retry_cnt);
	MLX5_SET(qpc, qpc, cur_rnr_retry, qp->comp.rnr_retry);
	MLX5_SET(qpc, qpc, min_rnr_nak, attr->min_rnr_timer);
	MLX5_SET(qpc, qpc, log_sra_max, order_base_2(attr->max_rd_atomic));
	MLX5_SET(qpc, qpc, log_rra_max, order_base_2(attr->max_dest_rd_atomic));
	MLX5_SET(qpc, qpc, rre, !!(attr->qp_access_flags & IB_ACCESS_REMOTE_READ));
	MLX5_SET(qpc, qpc, rwe, !!(attr->qp_access_flags & IB_ACCESS_REMOTE_WRITE));
	MLX5_SET(qpc, qpc, rae, !!(attr->qp_access_flags & IB_ACCESS_REMOTE_ATOMIC));

	MLX5_SET(qpc, qpc, next_send_psn, qp->req.psn);
	/* rxe keeps the next PSN that it expects to be acknowledged. */
	if (qp_type(qp) == IB_QPT_RC && attr->qp_state >= IB_QPS_RTS)
		MLX5_SET(qpc, qpc, last_acked_psn, qp->comp.psn - 1);
	MLX5_SET(qpc, qpc, next_rcv_psn, qp->resp.psn);
	MLX5_SET(qpc, qpc, rmsn, qp->resp.msn);
	fill_queues(qpc, qp);
	return 0;
}

static int mlx5_fill_raw_cq(struct sk_buff *msg, struct ib_cq *ibcq)
{
	struct rxe_cq *cq = to_rcq(ibcq);
	unsigned long flags;
	void *out, *cqc;

	out = put_dump(msg, SEGMENT_CQ, cq->elem.index, MLX5_ST_SZ_BYTES(query_cq_out));
	if (!out)
		return -EMSGSIZE;
	cqc = MLX5_ADDR_OF(query_cq_out, out, cq_context);

	spin_lock_irqsave(&cq->cq_lock, flags);
	MLX5_SET(cqc, cqc, status, cq->imitate_overflowed ? MLX5_CQC_STATUS_CQ_OVERFLOW : MLX5_CQC_STATUS_OK);
	if (cq->notify & IB_CQ_NEXT_COMP)
		MLX5_SET(cqc, cqc, st, MLX5_CQC_ST_NOTIFICATION_REQUEST_ARMED);
	else if (cq->notify)
		MLX5_SET(cqc, cqc, st, MLX5_CQC_ST_SOLICITED_NOTIFICATION_REQUEST_ARMED);
	else
		MLX5_SET(cqc, cqc, st, MLX5_CQC_ST_FIRED);
	MLX5_SET(cqc, cqc, log_cq_size, order_base_2(cq->queue->index_mask + 1));
	MLX5_SET(cqc, cqc, producer_counter, cq->imitate_produced);
	MLX5_SET(cqc, cqc, consumer_counter, cq->imitate_produced - queue_count(cq->queue, QUEUE_TYPE_TO_CLIENT));
	spin_unlock_irqrestore(&cq->cq_lock, flags);
	return 0;
}

static int mlx5_fill_raw_mr(struct sk_buff *msg, struct ib_mr *ibmr)
{
	void *out, *mkc;

	out = put_dump(msg, SEGMENT_MKEY, ibmr->lkey >> 8, MLX5_ST_SZ_BYTES(query_mkey_out));
	if (!out)
		return -EMSGSIZE;
	mkc = MLX5_ADDR_OF(query_mkey_out, out, memory_key_mkey_entry);

	MLX5_SET(mkc, mkc, mkey_7_0, ibmr->lkey);
	MLX5_SET(mkc, mkc, pd, to_rpd(ibmr->pd)->elem.index);
	MLX5_SET64(mkc, mkc, start_addr, ibmr->iova);
	MLX5_SET64(mkc, mkc, len, ibmr->length);
	return 0;
}
