// SPDX-License-Identifier: GPL-2.0
/* What the imitations share: their description, counters, and QPs of a driver's own type. */

#include <linux/ip.h>
#include <linux/pci.h>
#include "../../core/core_priv.h"

struct imitation {
	/* The type in "rdma link add", and the driver that the PCI function is bound to. */
	const char *type;
	const char *pci_driver;
	u16 vendor, device;

	const char *description;
	const char *firmware;
	const struct rdma_stat_desc *counters;
	int num_counters;
	/* These take the place of rxe's operations. */
	const struct ib_device_ops *ops;
};

#define COUNTER(text, event)	{ .name = text, .priv = (void *)(event) }
#define RXE_COUNTER(text, n)	COUNTER(text, EV_RXE + (n))
#define STILL(text)		COUNTER(text, EV_NEVER)

/* Defines a sysfs file of the device that always holds the same text. */
#define FIXED_ATTR(prefix, file, text)								\
static ssize_t prefix##_##file##_show(struct device *dev, struct device_attribute *attr, char *buf) \
{												\
	return sysfs_emit(buf, "%s\n", text);							\
}												\
static struct device_attribute prefix##_##file = __ATTR(file, 0444, prefix##_##file##_show, NULL)

static struct imitate_dev *to_imitate(struct ib_device *dev)
{
	return &to_rdev(dev)->imitate;
}

void imitate_count_packet(struct rxe_dev *rxe, struct rxe_pkt_info *pkt, struct sk_buff *skb, bool sent)
{
	atomic64_t *events = rxe->imitate.events;
	int packets = sent ? EV_TX_PKTS : EV_RX_PKTS;
	int bytes = sent ? EV_TX_BYTES : EV_RX_BYTES;
	int requests = sent ? EV_TX_SENDS : EV_RX_SENDS;
	int family, size;

	if (!rxe->imitate.model)
		return;

	family = ip_hdr(skb)->version == 4 ? 1 : 2;
	size = pkt->paylen + sizeof(struct udphdr) + (family == 1 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr));
	atomic64_inc(&events[packets]);
	atomic64_inc(&events[packets + family]);
	atomic64_add(size, &events[bytes]);
	atomic64_add(size, &events[bytes + family]);

	if (!(pkt->mask & RXE_REQ_MASK) || !(pkt->mask & RXE_START_MASK))
		return;
	if (pkt->mask & RXE_SEND_MASK)
		atomic64_inc(&events[requests]);
	else if (pkt->mask & RXE_WRITE_MASK)
		atomic64_inc(&events[requests + 1]);
	else if (pkt->mask & RXE_READ_MASK)
		atomic64_inc(&events[requests + 2]);
	else if (pkt->mask & RXE_ATOMIC_MASK)
		atomic64_inc(&events[requests + 3]);
}

static void count_event(struct ib_device *dev, enum imitate_event event, bool happened)
{
	if (happened && to_imitate(dev)->model)
		atomic64_inc(&to_imitate(dev)->events[event]);
}

void imitate_count_send_status(struct ib_device *dev, enum ib_wc_status status)
{
	count_event(dev, EV_REQ_ERROR, status != IB_WC_SUCCESS);
	count_event(dev, EV_REQ_FLUSH, status == IB_WC_WR_FLUSH_ERR);
	count_event(dev, EV_REQ_REMOTE_ACCESS, status == IB_WC_REM_ACCESS_ERR);
	count_event(dev, EV_REQ_REMOTE_INVALID, status == IB_WC_REM_INV_REQ_ERR);
	count_event(dev, EV_REQ_REMOTE_OP, status == IB_WC_REM_OP_ERR);
	count_event(dev, EV_REQ_LOCAL_PROTECTION, status == IB_WC_LOC_PROT_ERR);
}

void imitate_count_recv_status(struct ib_device *dev, enum ib_wc_status status)
{
	count_event(dev, EV_RESP_ERROR, status != IB_WC_SUCCESS);
	count_event(dev, EV_RESP_FLUSH, status == IB_WC_WR_FLUSH_ERR);
	count_event(dev, EV_RESP_REMOTE_ACCESS, status == IB_WC_REM_ACCESS_ERR);
	/* rxe gives the second status for a message that is longer than its buffer. */
	count_event(dev, EV_RESP_LOCAL_LENGTH, status == IB_WC_LOC_LEN_ERR || status == IB_WC_REM_INV_REQ_ERR);
}

static u64 read_event(struct rxe_dev *rxe, unsigned long event)
{
	struct rxe_pool *pools[] = {
		&rxe->pd_pool, &rxe->ah_pool, &rxe->qp_pool, &rxe->srq_pool, &rxe->cq_pool, &rxe->mr_pool, &rxe->mw_pool,
	};

	if (event >= EV_RXE)
		return atomic64_read(&rxe->stats_counters[event - EV_RXE]);
	if (event >= EV_PDS)
		return atomic_read(&pools[event - EV_PDS]->num_elem);
	return atomic64_read(&rxe->imitate.events[event]);
}

static struct rdma_hw_stats *imitate_alloc_port_stats(struct ib_device *dev, u32 port)
{
	const struct imitation *model = to_imitate(dev)->model;

	return rdma_alloc_hw_stats_struct(model->counters, model->num_counters, RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

static int imitate_get_stats(struct ib_device *dev, struct rdma_hw_stats *stats, u32 port, int index)
{
	for (int i = 0; i < stats->num_counters; i++)
		stats->value[i] = read_event(to_rdev(dev), (unsigned long)stats->descs[i].priv);
	return stats->num_counters;
}

static void imitate_get_firmware(struct ib_device *dev, char *text)
{
	strscpy(text, to_imitate(dev)->model->firmware, IB_FW_VERSION_NAME_MAX);
}

/* The core detaches open contexts when the device is removed, if the driver has this operation. */
static void imitate_detach(struct ib_ucontext *context)
{
}

/* Creates a QP that the core knows as one type, and that rxe runs as another. */
static int create_qp_as(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata,
			enum ib_qp_type shown, enum ib_qp_type transport)
{
	enum ib_qp_type asked = init->qp_type;
	int err;

	to_rqp(ibqp)->imitate_transport = transport;
	ibqp->qp_type = shown;
	init->qp_type = transport;
	err = rxe_create_qp(ibqp, init, udata);
	init->qp_type = asked;
	return err;
}

/* The core finds the peer's MAC address only for the standard connected types, and rxe needs it for RC. */
static int imitate_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(&attr->ah_attr);
	int hop_limit, err;

	if (ibqp->qp_type == IB_QPT_DRIVER && (mask & IB_QP_AV)) {
		err = rdma_addr_find_l2_eth_by_grh(&grh->sgid_attr->gid, &grh->dgid, attr->ah_attr.roce.dmac,
						   grh->sgid_attr, &hop_limit);
		if (err)
			return err;
	}
	return rxe_modify_qp(ibqp, attr, mask, udata);
}

static int create_qp_unless_uc(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	return init->qp_type == IB_QPT_UC ? -EOPNOTSUPP : rxe_create_qp(ibqp, init, udata);
}

/* An empty group takes the place of rxe's, whose file "parent" marks a soft device. */
static struct attribute *no_attrs[] = { NULL };
static const struct attribute_group no_attr_group = { .attrs = no_attrs };

/* These apply where an imitation has no operation of its own. */
static const struct ib_device_ops imitate_common_ops = {
	.alloc_hw_port_stats = imitate_alloc_port_stats,
	.device_group = &no_attr_group,
	.disassociate_ucontext = imitate_detach,
	.get_dev_fw_str = imitate_get_firmware,
	.get_hw_stats = imitate_get_stats,
	.modify_qp = imitate_modify_qp,
};
