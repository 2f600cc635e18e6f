package snapshot

import (
	"slices"
	"strings"

	"rdmascope/internal/opt"
)

// ThreadState is the kernel's letter for what a thread does.
type ThreadState string

// The states that matter here.
const (
	Running         ThreadState = "R"
	Sleeping        ThreadState = "S"
	Uninterruptible ThreadState = "D"
)

// Thread is a thread and where it is in the kernel.
type Thread struct {
	PID   uint32      `json:"pid"`
	TID   uint32      `json:"tid"`
	Comm  string      `json:"comm"`
	State ThreadState `json:"state"`
	// Switches counts the times it left the CPU. A thread whose count stands still has not run.
	Switches    opt.Value[uint64] `json:"switches,omitzero"`
	WaitChannel string            `json:"wchan,omitempty"`
	// Stack is innermost first, as "function+0x1a/0x40 [module]". It needs CAP_SYS_ADMIN.
	Stack []string `json:"stack,omitempty"`
}

var rdmaFunctionPrefixes = []string{
	"ib_", "rdma_", "cma_", "cm_destroy_id", "cm_work_handler", "cm_remove_one", "ucma_", "uverbs_", "nldev_", "iw_cm_", "iwcm_",
	"roce_", "ipoib_", "rxe_", "siw_", "mlx4_", "mlx5_", "bnxt_re_", "bnxt_qplib_", "irdma_", "hns_roce_", "hfi1_", "efa_", "erdma_",
	"c4iw_", "qedr_", "mana_ib_", "rpcrdma_", "xprt_rdma_", "svc_rdma_", "frwr_", "nvme_rdma_", "nvmet_rdma_", "iser_", "isert_",
	"srp_", "srpt_", "rds_ib_", "smc_ib_", "smbd_", "rtrs_", "kiblnd_",
}

// InRDMA reports whether the thread is inside the RDMA stack, by its kernel stack or, lacking that, its wait channel.
func (t Thread) InRDMA() bool {
	return isRDMAFrame(t.WaitChannel) || slices.ContainsFunc(t.Stack, isRDMAFrame)
}

func isRDMAFrame(frame string) bool {
	function, module, _ := strings.Cut(strings.TrimLeft(frame, "_"), " [")
	return slices.ContainsFunc(rdmaFunctionPrefixes, func(prefix string) bool {
		return strings.HasPrefix(function, prefix) || strings.HasPrefix(module, prefix)
	})
}
