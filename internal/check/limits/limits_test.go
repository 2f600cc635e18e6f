package limits

import (
	"testing"

	"golang.org/x/sys/unix"

	"rdmascope/internal/check/checktest"
	"rdmascope/internal/check/result"
	"rdmascope/internal/linux/rdmacg"
	"rdmascope/internal/undo"
	"rdmascope/internal/workload"
)

// fakeCgroup refuses a connection with an errno while its limit is below needed.
type fakeCgroup struct {
	needed, staysCharged int
	errno                unix.Errno
	notRoot              bool
	limit                int
}

func (g *fakeCgroup) Add(int) error              { return nil }
func (g *fakeCgroup) Limit(_, objects int) error { g.limit = objects; return nil }
func (g *fakeCgroup) Current() (int, int, error) { return 0, g.staysCharged, nil }
func (g *fakeCgroup) Remove() error              { return g.Limit(0, rdmacg.Unlimited) }

func TestVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		group  fakeCgroup
		status result.Status
		says   string
	}{
		"healthy":         {fakeCgroup{needed: 9, errno: unix.EAGAIN}, result.Pass, "clean errors"},
		"not enforced":    {fakeCgroup{needed: 3, errno: unix.EAGAIN}, result.Fail, "hca_object=3, a connection on rxe0/1 (192.0.2.1) succeeded"},
		"the wrong error": {fakeCgroup{needed: 9, errno: unix.EINVAL}, result.Fail, "failed with the wrong error"},
		"never enough":    {fakeCgroup{needed: 999, errno: unix.EAGAIN}, result.Fail, "still refused"},
		"stays charged":   {fakeCgroup{needed: 9, errno: unix.EAGAIN, staysCharged: 2}, result.Fail, "still charged"},
		"only memlock":    {fakeCgroup{notRoot: true}, result.Skip, "the rdma cgroup limit needs root"},
	} {
		t.Run(name, func(t *testing.T) {
			h, group := checktest.NewHost(t), &c.group
			h.NotRoot, group.limit = group.notRoot, rdmacg.Unlimited
			h.Connect = func(workload.Options) workload.Connection {
				if group.limit == rdmacg.Unlimited || group.limit >= group.needed {
					return checktest.Connected()
				}
				refused := checktest.Failed(group.errno.Error())
				refused.Failure.Errno = group.errno
				return refused
			}
			h.Run(t, limitsCheck{func(*undo.Journal, string) (cgroup, error) { return group, nil }}.describe()).Want(c.status, c.says)
			if group.limit != rdmacg.Unlimited {
				t.Error("the cgroup was not removed")
			}
		})
	}
}
