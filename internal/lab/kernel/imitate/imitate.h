/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lets rxe imitate what can be observed of a hardware driver: see docs/imitate.md.
 *
 * The lab inserts this file into its copy of rxe_verbs.h, and the C files into
 * rxe_verbs.c, where they can call rxe's static operations.
 */

/* What an imitated counter can count. */
enum imitate_event {
	EV_NEVER,

	/* Packets and bytes, each followed by its share for IPv4 and for IPv6. */
	EV_TX_PKTS, EV_TX_PKTS4, EV_TX_PKTS6,
	EV_TX_BYTES, EV_TX_BYTES4, EV_TX_BYTES6,
	EV_RX_PKTS, EV_RX_PKTS4, EV_RX_PKTS6,
	EV_RX_BYTES, EV_RX_BYTES4, EV_RX_BYTES6,

	/* Requests. Both directions keep this order. */
	EV_TX_SENDS, EV_TX_WRITES, EV_TX_READS, EV_TX_ATOMICS,
	EV_RX_SENDS, EV_RX_WRITES, EV_RX_READS, EV_RX_ATOMICS,

	/* Completions with an error. The first two include the rest. */
	EV_REQ_ERROR, EV_RESP_ERROR,
	EV_REQ_FLUSH, EV_REQ_REMOTE_ACCESS, EV_REQ_REMOTE_INVALID, EV_REQ_REMOTE_OP, EV_REQ_LOCAL_PROTECTION,
	EV_RESP_FLUSH, EV_RESP_REMOTE_ACCESS, EV_RESP_LOCAL_LENGTH,

	EV_COUNTED_HERE,

	/* The number of objects that exist. */
	EV_PDS = EV_COUNTED_HERE, EV_AHS, EV_QPS, EV_SRQS, EV_CQS, EV_MRS, EV_MWS,

	/* EV_RXE + n is rxe's own counter n. */
	EV_RXE,
};

struct imitation;

/* The part of a struct rxe_dev. */
struct imitate_dev {
	/* NULL for a plain rxe device. */
	const struct imitation *model;
	atomic64_t events[EV_COUNTED_HERE];

	/* mlx5: QP 1 is a wrapper around a hidden QP. */
	struct ib_qp *gsi;
	struct ib_qp hidden_gsi;

	/* mlx5: what the first memory registration creates. */
	struct mutex umr_lock;
	struct ib_qp *umr_qp;
};

struct rxe_dev;
struct rxe_pkt_info;

void imitate_count_packet(struct rxe_dev *rxe, struct rxe_pkt_info *pkt, struct sk_buff *skb, bool sent);
void imitate_count_send_status(struct ib_device *dev, enum ib_wc_status status);
void imitate_count_recv_status(struct ib_device *dev, enum ib_wc_status status);
