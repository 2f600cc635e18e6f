package monitor

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"rdmascope/internal/collect"
	"rdmascope/internal/snapshot"
)

// limitLifetime is how long a change that shows nowhere else, such as a subnet manager's new MTU, can go unseen.
const limitLifetime = 10 * time.Minute

// limitCache saves opening every device, in a child process, for every survey.
type limitCache struct {
	query collect.DeviceQuerier

	answers sync.Map // of collect.DeviceQuery, by device
	layout  string
	since   time.Time
}

func (c *limitCache) get(ctx context.Context, device string, alive func()) (collect.DeviceQuery, error) {
	if known, ok := c.answers.Load(device); ok {
		return known.(collect.DeviceQuery), nil
	}
	answer, err := c.query(ctx, device, alive)
	if err == nil {
		c.answers.Store(device, answer)
	}
	return answer, err
}

// review forgets the answers once a device, a port's state or its netdev's MTU has changed.
func (c *limitCache) review(s *snapshot.Snapshot) {
	mtus := map[string]uint32{}
	if s.Network != nil {
		for _, netdev := range s.Network.Interfaces {
			mtus[netdev.Name] = netdev.MTU
		}
	}
	var layout strings.Builder
	for _, device := range s.Devices {
		for _, port := range device.Ports {
			fmt.Fprintln(&layout, device.Name, device.Index.V, port.State.V, mtus[port.Netdev])
		}
	}
	now := s.Latest().Time
	switch {
	case c.since.IsZero():
	case layout.String() == c.layout && now.Sub(c.since) < limitLifetime:
		return
	default:
		c.answers.Clear()
	}
	c.layout, c.since = layout.String(), now
}
