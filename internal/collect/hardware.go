package collect

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"rdmascope/internal/driver"
	"rdmascope/internal/linux/devlink"
	"rdmascope/internal/linux/ethtool"
	"rdmascope/internal/linux/netdev"
	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/linux/sysfs"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// firmwareDeadlines is how many deadlines a firmware dump may take, because it is one call that can last many seconds.
const firmwareDeadlines = 12

// findAdapters picks the netdevs to read, by names in sysfs alone.
func (r *run) findAdapters() {
	if !r.wants(Hardware | Firmware) {
		return
	}
	r.source(snapshot.SourceAdapters, "", func(s *reading) error {
		names := slices.Clone(r.options.Netdevs)
		for _, t := range r.targets {
			names = append(names, r.sys.Netdevs(t.name)...)
		}
		if len(r.snap.Devices) == 0 && len(r.snap.Scope.Excluded) == 0 {
			names = append(names, r.sys.PhysicalNetdevs()...) // one of them may be the device that is missing
		}
		var excluded []string
		for _, device := range r.snap.Scope.Excluded {
			excluded = append(excluded, r.sys.FunctionNetdevs(device)...)
		}
		for _, name := range r.sys.WithLowerNetdevs(names) {
			adapter := &snapshot.Adapter{Netdev: name, PCI: r.sys.NetdevPCI(name).Address()}
			if !slices.Contains(excluded, name) {
				s.keep(func() { r.snap.Adapters = append(r.snap.Adapters, adapter) })
			}
		}
		return nil
	})
}

func (r *run) adapterNames() []string {
	names := make([]string, len(r.snap.Adapters))
	for i, adapter := range r.snap.Adapters {
		names[i] = adapter.Netdev
	}
	return names
}

func (r *run) readNetwork() {
	if r.wants(Network) {
		r.liveSource(snapshot.SourceNetwork, func(s *reading) error {
			state, err := netdev.ReadState(0)
			s.keep(func() { r.snap.Network = state })
			return err
		})
	}
}

func (r *run) readHardware() {
	if !r.wants(Hardware) {
		return
	}
	if !r.live {
		r.source(snapshot.SourcePCI, "", r.readPCI)
		return
	}
	together(
		func() { r.source(snapshot.SourcePCI, "", r.readPCI) },
		func() { forEach(r.snap.Adapters, r.readAdapter) },
		func() { forEach(r.devlinkTargets(), r.readDevlink) })
}

func (r *run) readAdapter(adapter *snapshot.Adapter) {
	name := adapter.Netdev
	tool := ethtool.For(name)
	r.inTurn(name, 0, r.options.Deadline, []step{
		{snapshot.SourceDriverInfo, into(&adapter.Info, tool.Info)},
		{snapshot.SourceSpeeds, into(&adapter.Speeds, tool.Speeds)},
		{snapshot.SourcePause, into(&adapter.Pause, tool.Pause)},
		{snapshot.SourceDCB, into(&adapter.DCB, func() (snapshot.DCB, error) { return netdev.ReadDCB(name) })},
	})
}

func into[T any](field *opt.Value[T], read func() (T, error)) func(*reading) error {
	return func(s *reading) error {
		value, err := read()
		s.keep(func() { *field = opt.If(value, err) })
		return err
	}
}

func (r *run) readPCI(s *reading) error {
	gpus := r.sys.GPUs()
	paths := slices.Clone(gpus)
	for _, t := range r.targets {
		paths = append(paths, r.sys.DevicePCI(t.name))
	}
	for _, name := range r.adapterNames() {
		paths = append(paths, r.sys.NetdevPCI(name))
	}
	done, hidden := map[sysfs.PCIPath]bool{"": true}, 0
	for _, path := range paths {
		for ; !done[path]; path = path.Bridge() {
			done[path] = true
			function := r.sys.PCIFunction(path)
			if !function.ACS.OK {
				hidden++
			}
			s.keep(func() { r.snap.PCI = append(r.snap.PCI, function) })
		}
	}
	if len(gpus) > 0 {
		found, err := r.proc.HasSymbol("ib_umem_dmabuf_get")
		s.keep(func() { r.snap.Host.DMABuf = opt.If(found, err) })
	}
	switch {
	case len(done) == 1:
		return absentError("no adapter or GPU is on a PCI bus")
	case hidden > 0 && r.live:
		return partialError(fmt.Sprintf("the ACS settings of %d functions could not be read, which needs CAP_SYS_ADMIN", hidden))
	}
	return nil
}

// devlinkTarget is a devlink instance to read. parent is the PCI function of an auxiliary device.
type devlinkTarget struct {
	snapshot.DevlinkHandle
	parent string
}

func (r *run) devlinkTargets() []devlinkTarget {
	var handles []devlinkTarget
	add := func(bus, device, parent string) {
		if handle := (devlinkTarget{snapshot.DevlinkHandle{Bus: bus, Device: device}, parent}); device != "" && !slices.Contains(handles, handle) {
			handles = append(handles, handle)
		}
	}
	for _, t := range r.targets {
		add("pci", r.sys.DevicePCI(t.name).Address(), "")
	}
	for _, name := range r.adapterNames() {
		bus, device := r.sys.NetdevParent(name)
		add(bus, device, "")
		for _, auxiliary := range auxiliaryDevlinks(r.root, name) {
			add("auxiliary", auxiliary, r.sys.NetdevPCI(name).Address())
		}
	}
	if len(handles) == 0 {
		r.record(snapshot.Source{Name: snapshot.SourceDevlink}, absentError("no adapter has a device behind it"))
	}
	return handles
}

// auxiliaryDevlinks names the devices beneath a netdev's parent on which drivers keep its health reporters.
func auxiliaryDevlinks(root pseudofs.Dir, netdev string) (names []string) {
	for _, d := range driver.All() {
		if d.AuxiliaryDevlink != "" {
			names = append(names, root.Sub("sys/class/net/"+netdev+"/device").Glob(d.AuxiliaryDevlink)...)
		}
	}
	return names
}

func withDevlink(use func(*devlink.Conn) error) error {
	conn, err := devlink.Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	err = use(conn)
	if errors.Is(err, unix.ENODEV) {
		return errors.ErrUnsupported
	}
	return err
}

func (r *run) readDevlink(target devlinkTarget) {
	handle := target.DevlinkHandle
	r.source(snapshot.SourceDevlink, handle.Device, func(s *reading) error {
		return withDevlink(func(conn *devlink.Conn) error {
			// Read the health reporters first: reading versions asks the firmware, which may be what has failed.
			instance := &snapshot.Devlink{DevlinkHandle: handle, Parent: target.parent}
			var err error
			if instance.Reporters, err = conn.Reporters(handle); err != nil {
				return err
			}
			if len(instance.Reporters) > 0 {
				s.keep(func() { r.snap.Devlink = append(r.snap.Devlink, instance) })
			}
			info, err := conn.Info(handle)
			s.keep(func() {
				instance.DevlinkInfo = info
				if err == nil && len(instance.Reporters) == 0 {
					r.snap.Devlink = append(r.snap.Devlink, instance)
				}
			})
			if len(instance.Reporters) > 0 && errors.Is(err, errors.ErrUnsupported) {
				return nil
			}
			return err
		})
	})
}

// readFirmware comes last, and one adapter at a time: an ethtool dump holds a lock that all netdevs share.
func (r *run) readFirmware() {
	if !r.wants(Firmware) || !r.live {
		return
	}
	deadline := firmwareDeadlines * r.options.Deadline
	for _, instance := range r.snap.Devlink {
		source := snapshot.Source{Name: snapshot.SourceDevlinkDumps, Subject: instance.Device}
		r.attempt(source, deadline, func(s *reading) error { return r.readDevlinkDumps(s, instance.DevlinkHandle) })
	}
	for _, name := range r.adapterNames() {
		tool := ethtool.For(name)
		blob := func(file string, read func() ([]byte, error)) func(*reading) error {
			return func(s *reading) error {
				if _, hangs := r.hung.Load(sourceKey{snapshot.SourceDriverInfo, name}); hangs {
					return fmt.Errorf("not tried, as %s hangs", snapshot.SourceDriverInfo)
				}
				data, err := read()
				if err == nil {
					s.keep(func() { r.snap.Blobs["firmware/"+name+"/"+file] = data })
				}
				return err
			}
		}
		r.inTurn(name, 0, deadline, []step{
			{snapshot.SourceRegisters, blob("registers.bin", tool.Registers)},
			{snapshot.SourceEEPROM, blob("eeprom.bin", tool.EEPROM)},
			{snapshot.SourceFirmwareDump, blob("dump.bin", tool.FirmwareDump)},
		})
	}
}

func (r *run) readDevlinkDumps(s *reading, handle snapshot.DevlinkHandle) error {
	return withDevlink(func(conn *devlink.Conn) error {
		reporters, failed := conn.Reporters(handle) // list them again, because a dump may have been cleared since
		stored := 0
		for _, reporter := range reporters {
			text, err := conn.Dump(handle, reporter)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			stored++
			if err != nil {
				failed = err
				continue
			}
			name := strings.ReplaceAll(reporter.Name, "/", "_")
			if port, ok := reporter.Port.Get(); ok {
				name = fmt.Sprintf("%s-port%d", name, port)
			}
			s.keep(func() { r.snap.Blobs["firmware/"+handle.Device+"/health-"+name+".txt"] = text })
		}
		if stored == 0 && failed == nil {
			return absentError("no reporter has a stored dump")
		}
		return failed
	})
}
