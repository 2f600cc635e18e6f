package consumer

import (
	"rdmascope/internal/ib"
	"rdmascope/internal/message"
	"rdmascope/internal/opt"
)

// nvme is the kernel's NVMe/RDMA host and target: drivers/nvme/{host,target}/rdma.c.
func nvme() *Consumer {
	return &Consumer{
		Name:             "NVMe/RDMA",
		ModulePrefixes:   []string{"nvme_rdma", "nvmet_rdma"},
		FunctionPrefixes: []string{"nvme_rdma_", "nvmet_rdma_"},
		ClientModule:     "nvme_rdma",
		ClientSettings:   ib.QPSettings{RetryCount: opt.Of[uint8](7), InitiatorDepth: opt.Of[uint8](0)},
		LogWords:         []string{"nvme"},
		Messages:         nvmeMessages,
	}
}

// NVMeLacksKeepAlive reports whether a transport, given by its kind and its sysfs attributes, is an NVMe controller
// whose keep-alive is switched off.
func NVMeLacksKeepAlive(kind string, attributes map[string]string) bool {
	return kind == "nvme-controller" && attributes["kato"] == "0"
}

func nvmeMessages() []message.Message {
	return []message.Message{{
		Keywords: []string{"for CQE"},
		Pattern:  `for CQE (?:\S+ )?failed with status [A-Za-z\s]+\((?P<status>\d+)\)`,
		Example:  "nvmet_rdma: RDMA READ for CQE 0x00000000a1b2c3d4 failed with status general error (21).",
		Want:     "completion status 21, GENERAL_ERR",
	}, {
		Keywords: []string{"Connect rejected"},
		Pattern:  `Connect rejected: status (?P<event_status>-?\d+) \(`,
		Event:    opt.Of(ib.EventRejected),
		Example:  "nvme nvme0: Connect rejected: status 8 (invalid service ID).",
		Want:     "reject reason 8, INVALID_SERVICE_ID",
	}, {
		Keywords: []string{"): status"},
		Pattern: `\b(?:address error|route error|connect error|unreachable|rejected|disconnected|device removal|address change)` +
			` \((?P<event>\d+)\): status (?P<event_status>-?\d+)`,
		Example: "nvme nvme0: unreachable (7): status -110 id 00000000a1b2c3d4",
		Want:    "CM event 7, UNREACHABLE",
	}, {
		Keywords: []string{"IB QP event"},
		Pattern:  `received IB QP event : ` + asyncText,
		Example:  "nvmet_rdma: received IB QP event: QP access error (3)",
		Want:     "asynchronous event 3, QP_ACCESS_ERR",
	}, {
		Keywords: []string{"establishment"},
		Pattern:  `rdma connection establishment failed(?P<errno> \(-?\d+\))`,
		Call:     "rdma_connect",
		Example:  "nvme nvme0: rdma connection establishment failed (-104)",
		Want:     "rdma_connect failed with ECONNRESET (104)",
	}, {
		Keywords: []string{"error recovery"},
		Pattern:  `nvme\d+: starting error recovery`,
		Notice:   message.ErrorRecovery,
		Example:  "nvme nvme0: starting error recovery",
		Want:     "error recovery",
	}}
}
