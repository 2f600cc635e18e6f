package collect

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"rdmascope/internal/driver"
	"rdmascope/internal/ib"
	"rdmascope/internal/linux/nldev"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
)

// target is a device to read. Sources may read its plain fields freely, and write through its pointers in keep.
type target struct {
	name     string
	presence snapshot.Presence
	handle   nldev.Device
	device   *snapshot.Device
	ports    []uint32
	// adapter is what is known of an adapter's driver. For a soft device it has nothing set.
	adapter *driver.Driver
}

func withNetlink(use func(*nldev.Conn) error) error {
	conn, err := nldev.Dial()
	if errors.Is(err, unix.EPROTONOSUPPORT) {
		return absentError(err.Error())
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

// withDevice is like withNetlink, but gives the reason if netlink does not list the device.
func (r *run) withDevice(t target, use func(*nldev.Conn) error) error {
	switch {
	case t.presence == snapshot.Listed:
		return withNetlink(use)
	case !r.live:
		return errNotInFolder
	case t.presence == snapshot.Removing:
		return absentError("the device is being removed, and netlink no longer answers for it")
	case t.presence == snapshot.OtherNamespace:
		return absentError("the device is exclusive to another network namespace")
	}
	return errors.New("RDMA netlink is not available")
}

// findDevices merges the devices of netlink and of sysfs: each can have one that the other lacks.
func (r *run) findDevices() {
	var listed []nldev.Device
	answered := false
	r.liveSource(snapshot.SourceNetlink, func(s *reading) error {
		return withNetlink(func(conn *nldev.Conn) error {
			devices, err := r.listDevices(conn)
			system, _ := conn.System() // a kernel before 5.2 does not have these settings
			s.keep(func() { listed, answered, r.snap.Host.RDMA = devices, err == nil, system })
			return err
		})
	})
	for _, handle := range listed {
		r.snap.Devices = append(r.snap.Devices, deviceOf(handle))
	}
	r.source(snapshot.SourceSysfs, "", func(s *reading) error { return r.addSysfsDevices(s, answered) })

	slices.SortFunc(r.snap.Devices, func(a, b *snapshot.Device) int { return text.CompareNatural(a.Name, b.Name) })
	for _, device := range r.snap.Devices {
		if r.options.Device != "" && r.options.Device != device.Name {
			continue
		}
		t := target{name: device.Name, presence: device.Presence, device: device}
		if i := slices.IndexFunc(listed, func(d nldev.Device) bool { return d.Name == device.Name }); i >= 0 {
			t.handle = listed[i]
			device.Driver = r.sys.AdapterDriver(device.Name) // counts and listings need it, even without Attributes
		}
		t.adapter = driver.Named(device.Driver)
		for _, port := range device.Ports {
			if r.options.Port == 0 || r.options.Port == port.Number {
				t.ports = append(t.ports, port.Number)
			}
		}
		if len(t.ports) > 0 || r.options.Port == 0 {
			r.targets = append(r.targets, t)
		}
	}
}

func (r *run) listDevices(conn *nldev.Conn) ([]nldev.Device, error) {
	if len(r.options.Exclude) == 0 {
		return conn.Devices()
	}
	return conn.DevicesWhere(func(name string) bool { return !r.options.Excludes(name) })
}

func deviceOf(handle nldev.Device) *snapshot.Device {
	device := &snapshot.Device{
		DeviceAttrs: snapshot.DeviceAttrs{
			Name: handle.Name, NodeType: handle.NodeType, Firmware: handle.Firmware,
			NodeGUID: opt.Of(handle.NodeGUID), SysImageGUID: opt.Of(handle.SysImageGUID),
		},
		Presence: snapshot.Listed, Index: opt.Of(handle.Index), Protocol: handle.Protocol, Parent: handle.Parent,
		Capabilities: opt.Of(handle.Capabilities), AdaptiveModeration: handle.AdaptiveModeration,
	}
	addPorts(device, handle.Ports())
	return device
}

func addPorts(device *snapshot.Device, numbers []uint32) {
	for _, number := range numbers {
		device.Ports = append(device.Ports, &snapshot.Port{PortAttrs: snapshot.PortAttrs{Number: number}})
	}
}

func (r *run) addSysfsDevices(s *reading, netlinkAnswered bool) error {
	names, err := r.sys.DeviceNames()
	for _, name := range names {
		known := false
		s.keep(func() {
			known = r.options.Excludes(name)
			if known {
				r.snap.Scope.Excluded = append(r.snap.Scope.Excluded, name)
			}
			known = known || r.snap.Device(name) != nil
		})
		if known {
			continue
		}
		device := &snapshot.Device{DeviceAttrs: snapshot.DeviceAttrs{Name: name}}
		numbers, _ := r.sys.PortNumbers(name)
		addPorts(device, numbers)
		// A removal that is blocked has taken the uverbs node away already.
		hasNodes := slices.ContainsFunc(r.sys.CharDevices()[name], func(c snapshot.CharDevice) bool { return strings.HasPrefix(c.Name, "uverbs") })
		s.keep(func() {
			if netlinkAnswered {
				device.Presence = snapshot.Removing
				if hasNodes && r.snap.ExclusiveNetns() {
					device.Presence = snapshot.OtherNamespace
				}
			}
			r.snap.Devices = append(r.snap.Devices, device)
		})
	}
	return err
}

func (r *run) readDevices() {
	forEach(r.targets, func(t target) {
		var steps []step
		add := func(parts Parts, name snapshot.SourceName, read func(*reading, target) error) {
			if r.wants(parts) {
				steps = append(steps, step{name, func(s *reading) error { return read(s, t) }})
			}
		}
		// Read what the kernel has cached first, in case the device hangs.
		add(Attributes, snapshot.SourceDevice, r.readAttributes)
		add(Tables, snapshot.SourceGIDs, r.readGIDs)
		add(Ports, snapshot.SourcePorts, r.readPorts)
		add(Tables, snapshot.SourcePKeys, r.readPKeys)
		var unopened atomic.Bool
		add(Maxima, snapshot.SourceMaxima, func(s *reading, t target) error {
			if r.askMaxima(s, t) {
				unopened.Store(true)
				return nil
			}
			return r.readOpenDevice(s, t)
		})
		r.inTurn(t.name, 0, r.options.Deadline, steps)
		if unopened.Load() && r.wants(ActiveMTU) {
			r.source(snapshot.SourceActiveMTU, t.name, func(s *reading) error { return r.readOpenDevice(s, t) })
		}
	})
}

func (r *run) readAttributes(s *reading, t target) error {
	attrs, err := r.sys.Device(t.name)
	if errors.Is(err, fs.ErrNotExist) {
		err = absentError("its folder in sysfs is missing")
	}
	pci, nodes := r.sys.DevicePCI(t.name).Address(), r.sys.CharDevices()[t.name]
	s.keep(func() {
		listed := t.device.DeviceAttrs
		attrs.NodeType = cmp.Or(listed.NodeType, attrs.NodeType)
		attrs.Firmware = cmp.Or(listed.Firmware, attrs.Firmware)
		attrs.NodeGUID, attrs.SysImageGUID = listed.NodeGUID.Or(attrs.NodeGUID), listed.SysImageGUID.Or(attrs.SysImageGUID)
		t.device.DeviceAttrs, t.device.PCI, t.device.CharDevices = attrs, pci, nodes
	})
	return err
}

// readPorts takes from sysfs only what netlink does not give: each file there is a query of its own to the device.
func (r *run) readPorts(s *reading, t target) error {
	var failures []error
	for _, number := range t.ports {
		var listed opt.Value[nldev.Port]
		if t.presence == snapshot.Listed {
			failures = append(failures, withNetlink(func(conn *nldev.Conn) error {
				port, err := conn.Port(t.handle, number)
				listed = opt.If(port, err)
				return err
			}))
		}
		attrs := r.sys.PortLink(t.name, number)
		if !listed.OK || attrs.LinkLayer != ib.LinkEthernet && !listed.V.LID.OK {
			r.sys.AddPortState(t.name, &attrs)
		}
		s.keep(func() {
			t.device.Port(number).PortAttrs = attrs
			if listed.OK {
				mergePort(t.device.Port(number), listed.V)
			}
		})
	}
	return errors.Join(failures...)
}

func mergePort(port *snapshot.Port, listed nldev.Port) {
	port.State, port.PhysState = opt.Of(listed.State), opt.Of(listed.PhysState)
	port.Netdev, port.NetdevIndex, port.SubnetPrefix = listed.Netdev, listed.NetdevIndex, listed.SubnetPrefix
	port.LID, port.SMLID, port.LMC = listed.LID.Or(port.LID), listed.SMLID.Or(port.SMLID), listed.LMC.Or(port.LMC)
	port.Capabilities = listed.Capabilities.Or(port.Capabilities)
}

func (r *run) readGIDs(s *reading, t target) error {
	return readTables(s, t, "GID", r.sys.GIDs, func(port *snapshot.Port, table *snapshot.Table[snapshot.GID]) { port.GIDs = table })
}

func (r *run) readPKeys(s *reading, t target) error {
	if t.handle.Protocol == ib.ProtocolIWARP {
		return absentError("iWARP has no P_Keys")
	}
	// On mlx5 each entry is a firmware command.
	tables, err := r.memory.pkeys.get(t.name, r.deviceState(s, t), func() (map[uint32]*snapshot.Table[snapshot.PKey], error) {
		tables := map[uint32]*snapshot.Table[snapshot.PKey]{}
		err := readTables(s, t, "P_Key", r.sys.PKeys, func(port *snapshot.Port, table *snapshot.Table[snapshot.PKey]) { tables[port.Number] = table })
		return tables, err
	})
	s.keep(func() {
		for _, port := range t.device.Ports {
			port.PKeys = tables[port.Number]
		}
	})
	return err
}

func readTables[T snapshot.GID | snapshot.PKey](s *reading, t target, what string,
	read func(string, uint32, func()) (*snapshot.Table[T], error), store func(*snapshot.Port, *snapshot.Table[T]),
) (failed error) {
	for _, number := range t.ports {
		switch table, err := read(t.name, number, s.alive); {
		case errors.Is(err, fs.ErrNotExist):
			failed = cmp.Or(failed, error(absentError("sysfs has no "+what+" table for it")))
		case err != nil:
			failed = err
		default:
			s.keep(func() { store(t.device.Port(number), table) })
			if len(table.Unreadable) > 0 {
				failed = partialError(fmt.Sprintf("%d entries of port %d could not be read", len(table.Unreadable), number))
			}
		}
	}
	return failed
}
