// Package snapshottest gives tests a snapshot of a host with hardware, which no guest can produce.
package snapshottest

import (
	"net/netip"
	"time"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// Host returns a fresh snapshot of "gpu7.example.org": mlx5_4, with an InfiniBand and a RoCE port, used by a Slurm job
// (process 700, thread 701) and a service (process 900). It has two samples, one second apart.
func Host() *snapshot.Snapshot {
	s := &snapshot.Snapshot{
		Host:    snapshot.Host{Name: "gpu7.example.org", Kernel: "6.12.0", BootID: "boot-1"},
		Devices: []*snapshot.Device{device()},
		Tasks: map[uint32]snapshot.Task{
			700: {PID: 700, Comm: "train", ProcessComm: "train", Cgroup: "/slurm/uid_1/job_42/step_0"},
			701: {PID: 700, Comm: "nccl\x1b[2J", ProcessComm: "train", Cgroup: "/slurm/uid_1/job_42/step_0"},
			900: {PID: 900, Comm: "store", ProcessComm: "store", Cgroup: "/system.slice/store.service"},
		},
		Processes: []*snapshot.Process{{
			ProcessState: snapshot.ProcessState{PID: 700, Comm: "train"},
			Environment:  map[string]string{"NCCL_IB_HCA": "^mlx5_4:1", "NCCL_COMM_ID": "head1:99", "NCCL_RAS_ADDR": "198.51.100.9:28028"},
		}},
		Network: &snapshot.Network{
			Interfaces: []snapshot.Interface{{Index: 2, Name: "enx0c42a1b2c3d4", Address: "0c:42:a1:b2:c3:d4", MTU: 9000, Up: true}},
			Addresses:  []snapshot.Address{{Interface: 2, Prefix: netip.MustParsePrefix("198.51.100.7/24")}},
			Routes:     []snapshot.Route{{Table: 254, Type: 1, Dst: netip.MustParsePrefix("198.51.100.0/24"), NextHops: []snapshot.NextHop{{Interface: 2}}}},
		},
		Settings:  map[string]string{"/proc/sys/net/ipv4/conf/all/arp_ignore": "0"},
		KernelLog: []snapshot.LogRecord{{Level: 4, Time: 1500 * time.Millisecond, Text: "nfs: server filer3 not responding"}},
		Samples:   []*snapshot.Sample{sample(0), sample(1)},
		Blobs:     map[string][]byte{"firmware/eth0/eeprom.bin": {1, 2, 3}},
	}
	for _, name := range []snapshot.SourceName{snapshot.SourceHost, snapshot.SourceNetlink, snapshot.SourceNetwork, snapshot.SourceSysctls, snapshot.SourceKernelLog} {
		s.Sources = append(s.Sources, snapshot.Source{Name: name, Status: snapshot.Collected})
	}
	for _, name := range []snapshot.SourceName{snapshot.SourceDevice, snapshot.SourcePorts, snapshot.SourceGIDs} {
		s.Sources = append(s.Sources, snapshot.Source{Name: name, Subject: "mlx5_4", Status: snapshot.Collected})
	}
	return s
}

func device() *snapshot.Device {
	active := opt.Of(ib.PortActive)
	gids := func(gid snapshot.GID) *snapshot.Table[snapshot.GID] {
		return &snapshot.Table[snapshot.GID]{Size: 255, Entries: []snapshot.GID{gid}}
	}
	return &snapshot.Device{
		DeviceAttrs: snapshot.DeviceAttrs{
			Name: "mlx5_4", Driver: "mlx5_core", NodeType: ib.NodeCA, Firmware: "28.41.1.0", Description: "gpu7 HCA-1",
			NodeGUID: opt.Of(ib.GUID(0x0c42a10300b2c3d4)),
		},
		Presence: snapshot.Listed, Index: opt.Of[uint32](4), Protocol: ib.ProtocolIB, Max: snapshot.Counts{snapshot.KindQP: 262144},
		Ports: []*snapshot.Port{{
			PortAttrs: snapshot.PortAttrs{Number: 1, State: active, LinkLayer: ib.LinkInfiniBand, Rate: "400 Gb/sec (4X NDR)", LID: opt.Of[uint64](12)},
			GIDs:      gids(snapshot.GID{Addr: netip.MustParseAddr("fe80::c42:a103:b2:c3d4")}),
			PKeys:     &snapshot.Table[snapshot.PKey]{Size: 128, Entries: []snapshot.PKey{{Key: 0x7fff}}},
		}, {
			PortAttrs: snapshot.PortAttrs{Number: 2, State: active, LinkLayer: ib.LinkEthernet}, Netdev: "enx0c42a1b2c3d4",
			GIDs: gids(snapshot.GID{Index: 3, Addr: netip.MustParseAddr("::ffff:198.51.100.7"), Type: snapshot.GIDRoCEv2}),
		}},
	}
}

func sample(second uint32) *snapshot.Sample {
	at := time.Date(2026, 1, 2, 3, 4, int(second), 0, time.UTC)
	one := opt.Of[uint32](1)
	connected := func(id, port, pid uint32, state ib.QPState, psn uint32) snapshot.Object {
		qp := &snapshot.QP{Type: ib.QPTypeRC, State: state, SQPSN: psn, RQPN: opt.Of(id + 100), RQPSN: one, PathMig: opt.Of[ib.PathMigration](0)}
		return snapshot.Object{Kind: snapshot.KindQP, ID: id, Port: port, PID: pid, PDN: opt.Of(pid / 100), QP: qp}
	}
	qps := []snapshot.Object{
		{Kind: snapshot.KindQP, ID: 2, Port: 1, Kernel: "mlx5_ib", QP: &snapshot.QP{Type: ib.QPTypeDriver, DriverOwn: true}, Driver: &snapshot.DriverData{Subtype: "REG_UMR"}},
		connected(4, 2, 701, ib.QPStateRTS, 50*second), connected(5, 1, 700, ib.QPStateRTS, 7), connected(6, 0, 700, ib.QPStateReset, 0),
		connected(9, 2, 900, []ib.QPState{ib.QPStateRTS, ib.QPStateError}[second], 0),
		{Kind: snapshot.KindQP, ID: 11, Port: 1, Error: "its query failed: input/output error"},
		{Kind: snapshot.KindQP, ID: 1, Port: 1, Kernel: "ib_core", QP: &snapshot.QP{Type: ib.QPTypeGSI, State: ib.QPStateRTS}},
	}
	qps[1].Driver = &snapshot.DriverData{Raw: []byte{0xde, 0xad}, Attrs: []snapshot.DriverAttr{{Name: "flags", Number: opt.Of[uint64](255), Hex: true}}}
	return &snapshot.Sample{Time: at, Devices: map[string]*snapshot.DeviceSample{"mlx5_4": {
		Counts: snapshot.Counts{snapshot.KindQP: 6, snapshot.KindCMID: 1, snapshot.KindMR: 1}, DriverOwn: 1, CountedAt: at,
		Counters: map[uint32]snapshot.Counters{1: {
			{Group: "counters", Name: "port_xmit_data", Value: opt.Of(uint64(1000 + 250_000*second))},
			{Group: "counters", Name: "symbol_error", Reason: `reads "N/A (no PMA)"`},
			{Group: "hw_counters", Name: "out_of_buffer", Value: opt.Of(uint64(9 - 9*second))},
		}},
		Objects: map[snapshot.Kind][]snapshot.Object{
			snapshot.KindQP: qps,
			snapshot.KindCMID: {{Kind: snapshot.KindCMID, ID: 3, Port: 2, PID: 701, CMID: &snapshot.CMID{
				State: ib.CMIDConnect, PortSpace: ib.PortSpaceTCP, LQPN: opt.Of[uint32](4),
				Src: netip.MustParseAddrPort("198.51.100.7:40000"), Dst: netip.MustParseAddrPort("198.51.100.9:7471"),
			}}},
			snapshot.KindMR: {{
				Kind: snapshot.KindMR, ID: 20 + second, PID: 700, PDN: opt.Of[uint32](7), Driver: &snapshot.DriverData{Raw: []byte{0xab}},
				MR: &snapshot.MR{Length: 1 << 30, RKey: opt.Of[uint32](0xabcd), LKey: opt.Of[uint32](0xabcd)},
			}},
			snapshot.KindPD:      {{Kind: snapshot.KindPD, ID: 7, PID: 700, CTXN: one, PD: &snapshot.PD{Users: 4}}},
			snapshot.KindContext: {{Kind: snapshot.KindContext, ID: 1, PID: 700}},
			snapshot.KindCQ:      {}, snapshot.KindSRQ: {},
		},
	}}}
}
