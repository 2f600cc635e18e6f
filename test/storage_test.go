package test

import (
	"testing"

	"rdmascope/internal/lab"
	"rdmascope/internal/lab/labtest"
)

// The parameters choose the paths that "check all" does not take.
func TestKernelConsumersWithSharedQueuesAndForcedRegistration(t *testing.T) {
	t.Parallel()
	g := labtest.FreshGuest(t, labtest.Spec{
		Kernel: "debug", Driver: lab.RXE, Append: "nvmet_rdma.use_srq=1 ib_core.force_mr=1 nvme_rdma.register_always=0",
	})
	run := runCheck(t, g, "nfs/data nvme/data nvme/reset").wantStatus(t, 0)
	run.want(t, "nfs", "pass")
	run.want(t, "nvme", "pass")
}

// The distribution's kernel has the consumers as modules, which the scenarios must load.
func TestCleanupRemovesTheConsumersOfAKilledRun(t *testing.T) {
	t.Parallel()
	g := labtest.FreshGuest(t, labtest.Linux612)
	for scenario, underWay := range map[string]string{
		"nvme/port-removed":    "ls /dev/nvme*n1 2>&1",
		"nfs/server-restarted": "grep -q proto=rdma /proc/mounts",
	} {
		left := g.MustRun(t, scriptTools+`
			start check rdmascope check `+scenario+` --rounds 100 # a busy guest can miss the moment in one
			await '`+underWay+`'
			stop check
			rdmascope cleanup >&2
			await '! rdma res show qp | grep -v GSI | grep -q .'
			ls /sys/class/infiniband
			find /sys/class/nvme /sys/kernel/config/nvmet/ports /sys/kernel/config/nvmet/subsystems -mindepth 1 2>/dev/null || :
			grep -h rscope /proc/mounts /proc/net/dev || :`)
		if left != "rxe0\n" {
			t.Errorf("after %s, there is:\n%s", scenario, left)
		}
	}
}
