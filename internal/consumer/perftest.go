package consumer

import "rdmascope/internal/message"

// perftest is ib_write_bw and its siblings. rdma-core's ibv_rc_pingpong prints several of the same messages.
func perftest() *Consumer {
	return &Consumer{Name: "perftest", LogWords: []string{"syndrom ", "blka"}, Messages: perftestMessages}
}

func perftestMessages() []message.Message {
	return []message.Message{{
		Keywords: []string{"Failed status"},
		Pattern:  `Failed status (?:[A-Za-z\s]+\()?(?P<status>\d+)\)?(?:: | for )wr_id`,
		Example:  " Failed status 12: wr_id 0 syndrom 0x81",
		Want:     "completion status 12, RETRY_EXC_ERR",
	}, {
		Keywords: []string{"blka"},
		Pattern:  `Unexpected CM event bl blka (?P<event>\d+)\b`,
		Example:  "Unexpected CM event bl blka 7",
		Want:     "CM event 7, UNREACHABLE",
	}, {
		Keywords: []string{"modify QP"},
		Pattern:  `Failed to modify QP (?:\d+ )?to (?:INIT|RTR|RTS)`,
		Call:     "ibv_modify_qp",
		Example:  "Failed to modify QP 281 to RTR",
		Want:     "ibv_modify_qp failed",
	}, {
		Keywords: []string{"Couldn"},
		Pattern:  `Couldn.t (?:allocate|register) MR`,
		Call:     "ibv_reg_mr",
		Example:  "Couldn't allocate MR",
		Want:     "ibv_reg_mr failed",
	}, {
		Keywords: []string{"create QP"},
		Pattern:  `(?:Couldn.t|Unable to) create QP`,
		Call:     "ibv_create_qp",
		Example:  "Unable to create QP.",
		Want:     "ibv_create_qp failed",
	}, {
		Keywords: []string{"IB device"},
		Pattern:  `No IB devices found|IB device \S+ not found`,
		Notice:   message.NoDevice,
		Example:  "IB device mlx5_9 not found",
		Want:     "no device",
	}}
}
