package unplug

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"time"

	"rdmascope/internal/child"
	"rdmascope/internal/linux/hotplug"
	"rdmascope/internal/linux/proc"
	"rdmascope/internal/workload/agent"
)

const (
	// hold makes an object of every kind, and a connection.
	hold child.Call[holdRequest, child.None] = "unplug.hold"
	// release listens for news of a removal for at most the time given, and then destroys what is held.
	release child.Call[time.Duration, Released] = "unplug.release"
	// remove removes a device. A child does that because it can block beyond SIGKILL, and this process must stay able to
	// bring the device back.
	remove child.Call[hotplug.Plan, child.None] = "unplug.remove"
)

type holdRequest struct {
	Address netip.Addr
	Timeout time.Duration
}

func handlers() []child.Handler {
	var h *holder
	return []child.Handler{
		hold.Handle(func(_ context.Context, request holdRequest) (none child.None, err error) {
			h, err = newHolder(request.Address, request.Timeout)
			return none, agent.Explain(err)
		}),
		release.Handle(func(_ context.Context, patience time.Duration) (Released, error) {
			if h == nil {
				return Released{}, errors.New("nothing is held")
			}
			released := Released{Heard: h.listen(patience), Lacks: h.lacks}
			released.Calls = h.release()
			h = nil
			self, err := proc.New("/proc").Credentials(uint32(os.Getpid()))
			released.Pinned = self.Pinned.V
			return released, err
		}),
		remove.Handle(func(_ context.Context, plan hotplug.Plan) (child.None, error) { return child.None{}, plan.Remove() }),
	}
}
