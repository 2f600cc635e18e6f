package collect

import (
	"context"
	"errors"
	"strings"
	"time"

	"rdmascope/internal/child"
	"rdmascope/internal/linux/nldev"
	"rdmascope/internal/linux/proc"
	"rdmascope/internal/linux/sysfs"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/verbs"
)

// QueryCommand is the hidden command that prints a device's DeviceQuery as JSON.
const QueryCommand = "query-device"

// DeviceQuery holds the attributes that can be read only from an open device.
type DeviceQuery struct {
	Max snapshot.Counts `json:"max"`
	// ActiveMTU is in bytes, by port.
	ActiveMTU map[uint32]uint32 `json:"active_mtu"`
}

// DeviceQuerier queries a device, and calls alive for as long as the query makes progress.
type DeviceQuerier func(ctx context.Context, device string, alive func()) (DeviceQuery, error)

// busyChildPatience multiplies the deadline for a child that is using the CPU: a loaded host is slow to load its libraries.
const busyChildPatience = 6

// QueryHere opens the device in this process.
func QueryHere(device string) (DeviceQuery, error) {
	opened, err := verbs.OpenDevice(device)
	if err != nil {
		return DeviceQuery{}, err
	}
	defer opened.Close()
	attr, err := opened.QueryDevice()
	query := DeviceQuery{ActiveMTU: map[uint32]uint32{}, Max: snapshot.Counts{
		snapshot.KindQP: uint64(attr.MaxQP), snapshot.KindCQ: uint64(attr.MaxCQ), snapshot.KindMR: uint64(attr.MaxMR),
		snapshot.KindPD: uint64(attr.MaxPD), snapshot.KindSRQ: uint64(attr.MaxSRQ),
	}}
	ports, _ := sysfs.New("/sys").PortNumbers(device)
	for _, port := range ports {
		if mtu, err := opened.ActiveMTU(uint8(port)); err == nil {
			query.ActiveMTU[port] = mtu
		}
	}
	return query, err
}

const queryDevice child.Call[string, DeviceQuery] = "collect.query-device"

// ServeDeviceQuery is the role child.DeviceQuery.
func ServeDeviceQuery() error {
	return child.ServeParent([]child.Handler{
		queryDevice.Handle(func(_ context.Context, device string) (DeviceQuery, error) { return QueryHere(device) }),
	})
}

// QueryInChild opens the device in a process that ends at once: an open context can block the device's removal, and
// a provider library can crash.
func QueryInChild(ctx context.Context, device string, alive func()) (DeviceQuery, error) {
	server, err := child.StartRole(child.Command(child.DeviceQuery), child.Options{Name: "the process that opens the device"})
	if err != nil {
		return DeviceQuery{}, err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	go proc.WhileWorking(running, server.PID(), alive)
	query, err := queryDevice.Do(ctx, server, device)
	_ = server.Close(ctx) // the answer stands, however the process ends
	if err != nil {
		// A source's reason is one line.
		reason, _, _ := strings.Cut(strings.Replace(err.Error(), ":\n", ": ", 1), "\n")
		return DeviceQuery{}, errors.New(reason)
	}
	return query, nil
}

// askMaxima reports whether netlink gave the maxima, as newer kernels do.
func (r *run) askMaxima(s *reading, t target) bool {
	var maxima snapshot.Counts
	err := r.withDevice(t, func(conn *nldev.Conn) (err error) {
		maxima, err = conn.Maxima(t.handle)
		return err
	})
	if err != nil || len(maxima) == 0 {
		return false
	}
	s.keep(func() { t.device.Max = maxima })
	return true
}

// readOpenDevice reads the ports' active MTUs, and the maxima unless they are known.
func (r *run) readOpenDevice(s *reading, t target) error {
	switch {
	case !r.live:
		return errNotInFolder
	case t.presence == snapshot.Removing || t.presence == snapshot.OtherNamespace:
		return r.withDevice(t, nil)
	}
	query, err := r.memory.queries.get(t.name, r.deviceState(s, t), func() (DeviceQuery, error) {
		return r.options.QueryDevice(s.ctx, t.name, func() {
			if time.Since(s.started) < (busyChildPatience-1)*r.options.Deadline {
				s.alive()
			}
		})
	})
	s.keep(func() {
		if t.device.Max == nil {
			t.device.Max = query.Max
		}
		for number, mtu := range query.ActiveMTU {
			if port := t.device.Port(number); port != nil {
				port.ActiveMTU = opt.Of(mtu)
			}
		}
	})
	return err
}
