package diff

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
	"rdmascope/internal/text"
)

// Change is a setting, version, address or the like that differs. Before or After is empty where there is none.
type Change struct {
	What   string `json:"what"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// origin is the source that facts come from. They are compared only if it was read both times.
type origin struct {
	name    snapshot.SourceName
	subject string
}

// facts is named values. One that is set to "" could not be read; one that is not there does not exist.
type facts map[string]string

type factSheet map[origin]facts

func (f factSheet) of(name snapshot.SourceName, subject string) facts {
	key := origin{name, subject}
	if f[key] == nil {
		f[key] = facts{}
	}
	return f[key]
}

func show[T any](v opt.Value[T], format string) string {
	if !v.OK {
		return ""
	}
	return fmt.Sprintf(format, v.V)
}

func devicesOf(a, b *snapshot.Snapshot) []*snapshot.Device {
	devices := slices.Clone(b.Devices)
	for _, device := range a.Devices {
		if b.Device(device.Name) == nil {
			devices = append(devices, device)
		}
	}
	return devices
}

func isExcluded(s *snapshot.Snapshot, device string) bool {
	return slices.Contains(s.Scope.Excluded, device)
}

func (r *Result) compareFacts(a, b *snapshot.Snapshot) {
	for _, device := range devicesOf(a, b) {
		if isExcluded(a, device.Name) || isExcluded(b, device.Name) {
			r.skip("%s: it was excluded", device.Name)
		} else if before, after := presence(a.Device(device.Name)), presence(b.Device(device.Name)); before != after {
			r.Changes = append(r.Changes, Change{"device " + device.Name, before, after})
		}
	}
	before, after := factsOf(a), factsOf(b)
	for _, source := range slices.Concat(a.Sources, b.Sources) {
		key := origin{source.Name, source.Subject}
		if before[key] == nil && after[key] == nil {
			continue
		}
		switch statusA, statusB := statusOf(a, key), statusOf(b, key); {
		case isRead(a, statusA, key) && isRead(b, statusB, key):
			r.compareSheet(before[key], after[key])
		case statusA != "" && statusB != "" && (statusA != snapshot.Absent || statusB != snapshot.Absent):
			r.skip("%s: it was not read both times", strings.TrimSpace(string(key.name)+" "+key.subject))
		}
		delete(before, key)
		delete(after, key)
	}
	slices.SortStableFunc(r.Changes, func(x, y Change) int { return text.CompareNatural(x.What, y.What) })
}

func statusOf(s *snapshot.Snapshot, key origin) snapshot.Status {
	for _, source := range s.Sources {
		if source.Name == key.name && source.Subject == key.subject {
			return source.Status
		}
	}
	return ""
}

// isRead reports whether a source was read. On a live host, an absent NFS or NVMe source means that there is no connection.
func isRead(s *snapshot.Snapshot, status snapshot.Status, key origin) bool {
	return status == snapshot.Collected ||
		status == snapshot.Absent && !s.Scope.Folder && (key.name == snapshot.SourceNFS || key.name == snapshot.SourceNVMe)
}

func presence(device *snapshot.Device) string {
	switch {
	case device == nil:
		return ""
	case device.Presence == snapshot.Removing:
		return "being removed"
	}
	return "present"
}

func (r *Result) compareSheet(before, after facts) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		was, hadIt := before[name]
		now, hasIt := after[name]
		if unread := hadIt && was == "" || hasIt && now == ""; was != now && !unread {
			r.Changes = append(r.Changes, Change{name, was, now})
		}
	}
}

func factsOf(s *snapshot.Snapshot) factSheet {
	sheet := factSheet{}
	maps.Copy(sheet.of(snapshot.SourceHost, ""), facts{
		"host name": s.Host.Name, "host kernel": s.Host.Kernel, "host system": s.Host.OS, "host command line": s.Host.Cmdline,
		"host taint": show(s.Host.Tainted, "%d"), "host shares devices between network namespaces": show(s.Host.RDMA.SharedNetns, "%t"),
	})
	for _, device := range s.Devices {
		sheet.addDevice(device)
	}
	if s.Network != nil {
		sheet.of(snapshot.SourceNetwork, "").addNetwork(s.Network)
	}
	sheet.addHardware(s)
	sheet.addSystem(s)
	return sheet
}

func (f factSheet) addDevice(d *snapshot.Device) {
	maps.Copy(f.of(snapshot.SourceDevice, d.Name), facts{
		d.Name + " firmware": d.Firmware, d.Name + " driver": d.Driver, d.Name + " board": d.BoardID, d.Name + " PCI address": d.PCI,
		d.Name + " node GUID": show(d.NodeGUID, "%v"), d.Name + " adaptive moderation": show(d.AdaptiveModeration, "%t"),
	})
	for kind, most := range d.Max {
		f.of(snapshot.SourceMaxima, d.Name)[fmt.Sprintf("%s most %ss", d.Name, kind)] = fmt.Sprint(most)
	}
	for _, p := range d.Ports {
		link := query.LinkName(d.Name, p.Number)
		maps.Copy(f.of(snapshot.SourcePorts, d.Name), facts{
			link + " state": show(p.State, "%v"), link + " physical state": show(p.PhysState, "%v"), link + " rate": string(p.Rate),
			link + " link layer": string(p.LinkLayer), link + " netdev": p.Netdev, link + " active MTU": show(p.ActiveMTU, "%d"),
			link + " LID": show(p.LID, "%d"), link + " SM LID": show(p.SMLID, "%d"),
		})
		if p.GIDs != nil {
			gids := f.of(snapshot.SourceGIDs, d.Name)
			for _, gid := range p.GIDs.Entries {
				gids[fmt.Sprintf("%s GID %d", link, gid.Index)] = strings.TrimSpace(fmt.Sprintf("%v %s %s", gid.Addr, gid.Type, gid.Netdev))
			}
		}
		if p.PKeys != nil {
			keys := f.of(snapshot.SourcePKeys, d.Name)
			for _, key := range p.PKeys.Entries {
				keys[fmt.Sprintf("%s P_Key %d", link, key.Index)] = fmt.Sprintf("0x%04x", key.Key)
			}
		}
	}
}

func (f facts) addNetwork(network *snapshot.Network) {
	names := map[uint32]string{}
	for _, i := range network.Interfaces {
		names[i.Index] = i.Name
		f["netdev "+i.Name] = fmt.Sprintf("mtu %d, up %t, carrier %t", i.MTU, i.Up, i.Carrier)
	}
	for _, a := range network.Addresses {
		f[fmt.Sprintf("netdev %s address %v", names[a.Interface], a.Prefix)] = "present"
	}
	const unicast = 1
	for _, route := range network.Routes {
		for _, hop := range route.NextHops {
			if route.Type == unicast {
				via := show(opt.Value[fmt.Stringer]{V: hop.Gateway, OK: hop.Gateway.IsValid()}, " via %v")
				f[fmt.Sprintf("route %v dev %s%s table %d", route.Dst, names[hop.Interface], via, route.Table)] = fmt.Sprint("metric ", route.Metric)
			}
		}
	}
	for _, rule := range network.Rules {
		from := show(opt.Value[fmt.Stringer]{V: rule.Src, OK: rule.Src.IsValid()}, " from %v")
		to := show(opt.Value[fmt.Stringer]{V: rule.Dst, OK: rule.Dst.IsValid()}, " to %v")
		f[fmt.Sprintf("routing rule %d%s%s", rule.Priority, from, to)] = fmt.Sprint("table ", rule.Table)
	}
	for _, n := range network.Neighbours {
		if n.Failed() {
			f[fmt.Sprintf("netdev %s neighbour %v", names[n.Interface], n.Addr)] = "failed"
		}
	}
}

func (f factSheet) addHardware(s *snapshot.Snapshot) {
	for _, a := range s.Adapters {
		name := "netdev " + a.Netdev
		maps.Copy(f.of(snapshot.SourceDriverInfo, a.Netdev), facts{name + " firmware": a.Info.V.Firmware, name + " driver": a.Info.V.Driver + " " + a.Info.V.Version})
		f.of(snapshot.SourcePause, a.Netdev)[name+" pause"] = fmt.Sprintf("rx %t, tx %t, autoneg %t", a.Pause.V.RX, a.Pause.V.TX, a.Pause.V.Autonegotiate)
		dcb := f.of(snapshot.SourceDCB, a.Netdev)
		dcb[name+" PFC priorities"] = show(opt.Value[uint8]{V: a.DCB.V.PFC.V.Enabled, OK: a.DCB.V.PFC.OK}, "%08b")
		dcb[name+" traffic classes"], dcb[name+" bandwidth shares"] = show(a.DCB.V.TrafficClass, "%d"), show(a.DCB.V.Bandwidth, "%d")
		for point, priority := range a.DCB.V.DSCP {
			dcb[fmt.Sprintf("%s DSCP %d", name, point)] = fmt.Sprint("priority ", priority)
		}
	}
	for _, p := range s.PCI {
		pci := f.of(snapshot.SourcePCI, "")
		pci["PCI "+p.Address+" ACS control"] = show(opt.Value[uint16]{V: p.ACS.V.Control, OK: p.ACS.OK}, "0x%04x")
		if link, ok := p.Link.Get(); ok {
			pci["PCI "+p.Address+" link"] = fmt.Sprintf("%g GT/s x%d", link.GigaTransfers, link.Lanes)
		}
	}
	for _, d := range s.Devlink {
		devlink := f.of(snapshot.SourceDevlink, d.Device)
		for name, version := range d.Versions {
			devlink["devlink "+d.Device+" "+name] = version
		}
		for _, reporter := range d.Reporters {
			devlink["devlink "+d.Device+show(reporter.Port, "/%d")+" health "+reporter.Name] = fmt.Sprintf("healthy %t, errors %d", reporter.Healthy, reporter.Errors)
		}
	}
}

func (f factSheet) addSystem(s *snapshot.Snapshot) {
	for _, module := range s.Modules {
		modules := f.of(snapshot.SourceModules, "")
		modules["module "+module.Name] = strings.TrimSpace(strings.ToLower(module.State) + " " + module.Version)
		for name, value := range module.Parameters {
			modules["module "+module.Name+" parameter "+name] = value
		}
	}
	for path, value := range s.Settings {
		source := snapshot.SourceDriverKnobs
		if strings.HasPrefix(path, "/proc/sys/") {
			source = snapshot.SourceSysctls
		} else if strings.HasPrefix(path, "/sys/kernel/config/") {
			source = snapshot.SourceConfigfs
		}
		f.of(source, "")[path] = value
	}
	if s.Userspace != nil {
		for _, library := range s.Userspace.Libraries {
			f.of(snapshot.SourceUserspace, "")["library "+library] = "present"
		}
	}
	for _, t := range s.Transports {
		source := snapshot.SourceNFS
		if strings.HasPrefix(t.Kind, "nvme") {
			source = snapshot.SourceNVMe
		}
		f.of(source, "")[t.Kind+" "+t.Name] = strings.TrimSpace("present " + t.Address + " " + t.State)
	}
}
