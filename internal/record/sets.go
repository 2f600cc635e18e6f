package record

import "rdmascope/internal/linux/tracefs"

// Selection is an event or a system to record.
type Selection struct {
	Name tracefs.EventName
	// Filter is a kernel filter expression.
	Filter string
}

// Forks announces every new process and thread, as events of Kind ProcessFork.
func Forks() []Selection { return []Selection{{Name: "sched:sched_process_fork"}} }

// Connections is what the connection managers and the MAD layer below them emit.
func Connections() []Selection {
	return []Selection{{Name: "rdma_cma"}, {Name: "ib_cma"}, {Name: MADSystem}}
}

// MADs is all management traffic.
func MADs() []Selection { return []Selection{{Name: MADSystem}, {Name: "ib_umad"}} }

// NFS is the setup, failure and teardown of NFS/RDMA connections, without their traffic.
func NFS() []Selection {
	// Every completion after the first failure is a flush, status 5.
	const failed = "status != 0 && status != 5"
	selections := []Selection{{"rpcrdma:xprtrdma_wc_send", failed}, {"rpcrdma:xprtrdma_wc_receive", failed}}
	for _, name := range []tracefs.EventName{
		"sunrpc:xprt_connect", "sunrpc:xprt_disconnect_auto", "sunrpc:xprt_disconnect_force", "sunrpc:xprt_disconnect_done",
		"rpcrdma:xprtrdma_op_connect", "rpcrdma:xprtrdma_connect", "rpcrdma:xprtrdma_disconnect",
		"rpcrdma:xprtrdma_op_set_cto", "rpcrdma:xprtrdma_inline_thresh", "rpcrdma:xprtrdma_device_removal",
		"rpcrdma:svcrdma_accept_err", "rpcrdma:svcrdma_qp_error", "rpcrdma:svcrdma_device_removal",
	} {
		selections = append(selections, Selection{Name: name})
	}
	return selections
}

// Verbs is the CQ and MR events of the kernel's own consumers. They fire with the traffic.
func Verbs() []Selection { return []Selection{{Name: "rdma_core"}} }
