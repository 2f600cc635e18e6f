package agent

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"time"

	"rdmascope/internal/linux/hotplug"
	"rdmascope/internal/linux/proc"
	"rdmascope/internal/workload"
)

type hold struct {
	Address netip.Addr
	Timeout time.Duration
}

// Released is what a holder heard, and how its destroy calls went.
type Released struct {
	workload.Heard
	Calls []workload.Destroyed `json:"calls"`
	// Lacks names the objects that the device does not have.
	Lacks []string `json:"lacks,omitempty"`
	// Pinned is the memory that was still pinned after the calls, in bytes.
	Pinned uint64 `json:"pinned_bytes"`
}

func release(holder *workload.Holder, patience time.Duration) (Released, error) {
	if holder == nil {
		return Released{}, errors.New("nothing is held")
	}
	released := Released{Heard: holder.Listen(patience), Lacks: holder.Lacks}
	released.Calls = holder.Release()
	self, err := proc.New("/proc").Credentials(uint32(os.Getpid()))
	released.Pinned = self.Pinned.V
	return released, err
}

// Hold has the child make an object of every kind, and a connection.
func (c *Child) Hold(ctx context.Context, address netip.Addr, timeout time.Duration) error {
	_, err := c.ask(ctx, job{Hold: &hold{address, timeout}})
	return err
}

// Release has the child listen for news of a removal, for as long as patience, and then destroy what it holds.
func (c *Child) Release(ctx context.Context, patience time.Duration) (Released, error) {
	a, err := c.ask(ctx, job{Release: &patience})
	return a.Released, err
}

// Remove has the child remove a device. That is a child's job because it can block beyond SIGKILL, and would then keep
// the journal that brings the device back locked.
func (c *Child) Remove(ctx context.Context, plan hotplug.Plan) error {
	_, err := c.ask(ctx, job{Remove: &plan})
	return err
}
