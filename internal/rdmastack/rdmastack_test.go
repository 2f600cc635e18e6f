package rdmastack

import "testing"

func TestWhatBelongs(t *testing.T) {
	for _, c := range []struct {
		has     func(string) bool
		yes, no []string
	}{
		{HasModule, []string{"ib_core", "mlx5_core", "rpcrdma", "nvidia_peermem"}, []string{"nvme", "ext4", ""}},
		{HasVariable, []string{"NCCL_IB_HCA", "MLX5_SCATTER_TO_CQE", "SLURM_JOB_ID"}, []string{"HOME", "OMPI_MCA_orte_key"}},
		{HasLibrary, []string{"libibverbs.so.1", "librxe-rdmav34.so", "libmlx5.so.1"}, []string{"libc.so.6", "libmpix.so"}},
		{
			HasFrame,
			[]string{"__ib_unregister_device+0x1/0x2", "disable_device+0x8/0x90 [ib_core]", "frwr_unmap_sync+0x1/0x2 [rpcrdma]", "wait_func+0x1/0x2 [mlx5_core]"},
			[]string{"fib_lookup+0x1/0x2", "nvme_wait_freeze+0x1/0x2 [nvme_core]", ""},
		},
	} {
		for _, name := range c.yes {
			if !c.has(name) {
				t.Errorf("%q is not taken for RDMA's", name)
			}
		}
		for _, name := range c.no {
			if c.has(name) {
				t.Errorf("%q is taken for RDMA's", name)
			}
		}
	}
}
