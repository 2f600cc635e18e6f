package consumer

import "rdmascope/internal/message"

// rdmaCore is libibverbs and librdmacm. Its messages are their names and descriptions as any program may print them.
func rdmaCore() *Consumer {
	return &Consumer{
		Name:             "rdma-core",
		VariablePrefixes: []string{"RDMAV_", "RDMACM_", "RDMA_", "IBV_", "VERBS_"},
		Libraries:        []string{"libibverbs", "librdmacm", "libibumad", "-rdmav"},
		Messages:         rdmaCoreMessages,
	}
}

// NamesProviders reports whether the environment tells libibverbs which providers to load, so that it does not need
// them to be listed in /etc/libibverbs.d.
func NamesProviders(environment map[string]string) bool {
	return environment["RDMAV_DRIVERS"] != "" || environment["IBV_DRIVERS"] != ""
}

// asyncText matches the description of an asynchronous event, as ibv_event_type_str or the kernel gives it.
const asyncText = `(?P<async>[\w\s]{6,45})`

func rdmaCoreMessages() []message.Message {
	return []message.Message{{
		Keywords: []string{"IBV_WC_"},
		Pattern:  `\bIBV_WC_(?P<status_name>\w+_ERR)\b`,
		Example:  "poll: IBV_WC_REM_OP_ERR",
		Want:     "completion status 11, REM_OP_ERR",
	}, {
		Keywords: message.StatusTexts(),
		Pattern:  `(?P<status_text>` + message.AnyStatusText() + `)`,
		Example:  "send completion with error: transport retry counter exceeded",
		Want:     "completion status 12, RETRY_EXC_ERR",
	}, {
		// SPDK names the event that it expected first, and the status after "from CM event channel".
		Keywords: []string{"RDMA_CM_EVENT_"},
		Pattern: `(?:Expected \w+ but received )?RDMA_CM_EVENT_(?P<event_name>[A-Z_]+)` +
			`(?:(?: \(\d+\))?(?: from CM event channel)?[\s,;:(]*(?:with )?(?:error|status)[\s:=]*(?P<event_status>-?\d+))?`,
		Example: "cma event RDMA_CM_EVENT_REJECTED, error 8",
		Want:    "reject reason 8, INVALID_SERVICE_ID",
	}, {
		Keywords: []string{"ibv_", "mlx5dv_", "rdma_"},
		Pattern:  `\b(?P<call>(?:ibv|mlx5dv|rdma)_[a-z_0-9]+) (?:\([^)]*\).{0,60}?)? failed(?P<errno>.{0,60})`,
		Example:  "Call to ibv_reg_mr failed with error Cannot allocate memory",
		Want:     "ibv_reg_mr failed with ENOMEM (12)",
	}, {
		// As perror prints it.
		Keywords: []string{"rdma_"},
		Pattern: `\b(?P<call>rdma_(?:resolve_addr|resolve_route|bind_addr|connect|listen|accept|create_qp|create_id|create_event_channel))` +
			`(?P<errno>: .{0,60})`,
		Example: "rdma_resolve_addr: No such device",
		Want:    "rdma_resolve_addr failed with ENODEV (19)",
	}}
}
