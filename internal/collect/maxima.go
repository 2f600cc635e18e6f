package collect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"rdmascope/internal/linux/proc"
	"rdmascope/internal/linux/sysfs"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/verbs"
)

// QueryCommand is the hidden command that prints a device's DeviceQuery as JSON.
const QueryCommand = "query-device"

// DeviceQuery is what only an open device tells.
type DeviceQuery struct {
	Max snapshot.Counts `json:"max"`
	// ActiveMTU is in bytes, by port.
	ActiveMTU map[uint32]uint32 `json:"active_mtu"`
}

// DeviceQuerier asks a device, and calls alive for as long as that is getting somewhere.
type DeviceQuerier func(ctx context.Context, device string, alive func()) (DeviceQuery, error)

// busyChildPatience multiplies the deadline for a child that is working: a crowded host is slow to load its libraries.
const busyChildPatience = 6

// QueryHere opens the device in this process, which is what QueryCommand does.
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

// QueryInChild opens the device in a process that ends at once: an open context can block the device's removal, and
// a provider library can crash.
func QueryInChild(ctx context.Context, device string, alive func()) (DeviceQuery, error) {
	var query DeviceQuery
	var out, complaint bytes.Buffer
	child := exec.CommandContext(ctx, "/proc/self/exe", QueryCommand, "--", device)
	child.Args[0], child.Stdout, child.Stderr = "rdmascope", &out, &complaint
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err := child.Start()
	if err == nil {
		running, ended := context.WithCancel(ctx)
		defer ended()
		go proc.WhileWorking(running, child.Process.Pid, alive)
		err = child.Wait()
	}
	if err != nil {
		lines := strings.Split(strings.TrimSpace(complaint.String()), "\n")
		_, reason, _ := strings.Cut(lines[len(lines)-1], QueryCommand+": ")
		return query, errors.New(cmp.Or(reason, "the query in a child process failed: "+err.Error()))
	}
	return query, json.Unmarshal(out.Bytes(), &query)
}

func (r *run) readMaxima(s *reading, t target) error {
	switch {
	case !r.live:
		return errNotInFolder
	case t.presence == snapshot.Removing || t.presence == snapshot.OtherNamespace:
		return r.withDevice(t, nil)
	}
	query, err := r.options.QueryDevice(s.ctx, t.name, func() {
		if time.Since(s.started) < (busyChildPatience-1)*r.options.Deadline {
			s.alive()
		}
	})
	s.keep(func() {
		t.device.Max = query.Max
		for number, mtu := range query.ActiveMTU {
			if port := t.device.Port(number); port != nil {
				port.ActiveMTU = opt.Of(mtu)
			}
		}
	})
	return err
}
