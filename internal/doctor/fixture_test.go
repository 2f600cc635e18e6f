package doctor

import (
	"fmt"
	"net/netip"
	"time"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

var addr, prefix = netip.MustParseAddr, netip.MustParsePrefix

// site is two healthy GPU hosts, whose jobs are connected. Each has a RoCE adapter and an InfiniBand adapter.
type site struct {
	a, b    fixture
	earlier []*snapshot.Snapshot
	Options
}

type fixture struct{ *snapshot.Snapshot }

func newSite() *site { return &site{a: healthy(1, 2), b: healthy(2, 1)} }

func (s *site) examine() *Report {
	return Examine(append(s.earlier, s.a.Snapshot, s.b.Snapshot), s.Options)
}

func (f fixture) roce() *snapshot.Port       { return f.Devices[0].Ports[0] }
func (f fixture) infiniBand() *snapshot.Port { return f.Devices[1].Ports[0] }
func (f fixture) job() *snapshot.Process     { return f.Processes[0] }

// always edits the RoCE device's part of each sample.
func (f fixture) always(edit func(*snapshot.DeviceSample)) {
	for _, sample := range f.Samples {
		edit(sample.Devices["mlx5_0"])
	}
}

func (f fixture) setQP(state ib.QPState) {
	f.always(func(d *snapshot.DeviceSample) { d.Objects[snapshot.KindQP][0].QP.State = state })
}

// count gives a counter a large old total, and a rise.
func (f fixture) count(name string, by uint64) {
	for i, sample := range f.Samples {
		counters := sample.Devices["mlx5_0"].Counters
		counters[1] = append(counters[1], snapshot.Counter{Group: "hw_counters", Name: name, Value: opt.Of(1e6 + by*uint64(i))})
	}
}

func (f fixture) statistic(name string, by uint64) {
	for i, sample := range f.Samples {
		sample.NetdevStatistics = map[string]map[string]uint64{"eth0": {name: 1e6 + by*uint64(i)}}
	}
}

func route(dst string, out uint32, gateway netip.Addr) snapshot.Route {
	return snapshot.Route{Table: 254, Type: 1, Dst: prefix(dst), NextHops: []snapshot.NextHop{{Interface: out, Gateway: gateway}}}
}

func healthy(n, peer uint32) fixture {
	own := addr(fmt.Sprint("192.0.2.", n))
	link := opt.Of(snapshot.PCILink{GigaTransfers: 32, Lanes: 16})
	acs := opt.Of(snapshot.ACS{})
	s := &snapshot.Snapshot{
		Host:  snapshot.Host{Name: fmt.Sprint("gpu", n), BootID: fmt.Sprint(n), DMABuf: opt.Of(true)},
		Tasks: map[uint32]snapshot.Task{700: {PID: 700, ProcessComm: "train"}},
		Processes: []*snapshot.Process{{
			ProcessState: snapshot.ProcessState{PID: 700, Comm: "train", Limits: map[string]snapshot.Limit{snapshot.LimitMemlock: {Soft: snapshot.Unlimited}}},
			Environment:  map[string]string{"NCCL_IB_GID_INDEX": "3", "NCCL_IB_TIMEOUT": "18"},
		}},
		Network: &snapshot.Network{
			Interfaces: []snapshot.Interface{{Index: 2, Name: "eth0", MTU: 9000, Up: true}, {Index: 3, Name: "mgmt", MTU: 1500, Up: true}},
			Addresses:  []snapshot.Address{{Interface: 2, Prefix: netip.PrefixFrom(own, 24)}},
			Routes:     []snapshot.Route{route("192.0.2.0/24", 2, netip.Addr{}), route("198.51.100.0/24", 2, addr("192.0.2.254")), route("203.0.113.0/24", 3, netip.Addr{})},
		},
		Adapters: []*snapshot.Adapter{{Netdev: "eth0", DCB: opt.Of(snapshot.DCB{PFC: opt.Of(snapshot.PFC{Enabled: 8})})}},
		PCI: []snapshot.PCIFunction{
			{Address: "nic0", Bridge: "down0", Link: link, MaxLink: link}, {Address: "gpu", Bridge: "down1", GPU: true, Vendor: opt.Of[uint64](0x10de)},
			{Address: "down0", Bridge: "up", ACS: acs, MaxLink: link}, {Address: "down1", Bridge: "up", ACS: acs}, {Address: "up", Bridge: "root", ACS: acs}, {Address: "root", ACS: acs},
		},
		Modules:  []snapshot.Module{{Name: "ib_uverbs"}, {Name: "rdma_ucm"}},
		Settings: map[string]string{"/proc/sys/net/ipv4/conf/eth0/arp_ignore": "0"},
		Userspace: &snapshot.Userspace{
			Nodes:     []snapshot.DeviceNode{{Name: "rdma_cm"}, {Name: "uverbs0", Mode: 0o666}, {Name: "uverbs1", Number: 1, Mode: 0o666}},
			Libraries: []string{"/usr/lib64/libibverbs.so.1", "/usr/lib64/libibverbs/libmlx5-rdmav34.so"}, Drivers: []string{"mlx5"},
		},
	}
	for _, name := range []snapshot.SourceName{snapshot.SourceNetwork, snapshot.SourceUserspace, snapshot.SourceModules, snapshot.SourceHolders} {
		s.Sources = append(s.Sources, snapshot.Source{Name: name, Status: snapshot.Collected})
	}
	for i, layer := range []ib.LinkLayer{ib.LinkEthernet, ib.LinkInfiniBand} {
		name := fmt.Sprint("mlx5_", i)
		s.Sources = append(s.Sources, snapshot.Source{Name: snapshot.ObjectSource(snapshot.KindCMID), Subject: name, Status: snapshot.Collected})
		s.Devices = append(s.Devices, &snapshot.Device{
			DeviceAttrs: snapshot.DeviceAttrs{Name: name, Driver: "mlx5_core", BoardID: "MT_1", Firmware: "28.41", NodeGUID: opt.Of(ib.GUID(n))},
			Presence:    snapshot.Listed, PCI: fmt.Sprint("nic", i), CharDevices: []snapshot.CharDevice{{Name: fmt.Sprint("uverbs", i), Number: uint64(i)}},
			Ports: []*snapshot.Port{{
				PortAttrs: snapshot.PortAttrs{Number: 1, State: opt.Of(ib.PortActive), LinkLayer: layer, Rate: "400 Gb/sec (4X NDR)"}, ActiveMTU: opt.Of[uint32](4096),
				GIDs:  &snapshot.Table[snapshot.GID]{Entries: []snapshot.GID{{Addr: addr(fmt.Sprint("fe80::", n)), Type: snapshot.GIDRoCEv1}}},
				PKeys: &snapshot.Table[snapshot.PKey]{Entries: []snapshot.PKey{{Key: 0xffff}}},
			}},
		})
	}
	f := fixture{s}
	f.roce().Netdev = "eth0"
	f.roce().GIDs.Entries = append(f.roce().GIDs.Entries, snapshot.GID{Index: 3, Addr: netip.AddrFrom16(own.As16()), Type: snapshot.GIDRoCEv2, Netdev: "eth0"})
	for second := range 2 {
		s.Samples = append(s.Samples, &snapshot.Sample{Time: time.Unix(1e9+int64(second), 0), Devices: map[string]*snapshot.DeviceSample{"mlx5_0": {
			Counts: snapshot.Counts{snapshot.KindQP: 95}, Counters: map[uint32]snapshot.Counters{},
			Objects: map[snapshot.Kind][]snapshot.Object{
				snapshot.KindQP: {{Kind: snapshot.KindQP, ID: 17, Port: 1, PID: 700, QP: &snapshot.QP{Type: ib.QPTypeRC, State: ib.QPStateRTS}}},
				snapshot.KindCMID: {
					cmID(1, ib.CMIDConnect, 17, netip.AddrPortFrom(own, 4420), netip.AddrPortFrom(addr(fmt.Sprint("192.0.2.", peer)), 4420)),
					cmID(2, ib.CMIDListen, 0, netip.MustParseAddrPort("[::]:4420"), netip.AddrPort{}),
				},
			},
		}}})
	}
	return f
}

func cmID(id uint32, state ib.CMIDState, qp uint32, src, dst netip.AddrPort) snapshot.Object {
	return snapshot.Object{Kind: snapshot.KindCMID, ID: id, Port: 1, PID: 700, CMID: &snapshot.CMID{
		State: state, PortSpace: ib.PortSpaceTCP, LQPN: opt.Value[uint32]{V: qp, OK: qp != 0}, Src: src, Dst: dst,
	}}
}
