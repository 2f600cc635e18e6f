package timers

import (
	"net/netip"
	"slices"
	"time"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/timeline/conn"
)

// Connection is a connected QP of a host, with what is known of its settings by where it came from, the surest first.
type Connection struct {
	Device, Driver string
	Number         uint32
	Owner          *snapshot.Owner
	// Peer is valid for a connection of rdma_cm.
	Peer  netip.AddrPort
	IWARP bool

	Observed, Environment, Default ib.QPSettings
	// DefaultOf names whose defaults those are.
	DefaultOf string
	// RoCEDefault is set where the ACK timeout is rdma_cm's own, which is one of RoCEDefaults.
	RoCEDefault bool
}

// RoCEDefaults are rdma_cm's ACK timeouts on RoCE, in newer and in older kernels. Nothing says which a kernel has.
var RoCEDefaults = [2]ib.AckTimeout{17, 19}

// Settings is the best that is known.
func (c *Connection) Settings() ib.QPSettings { return c.Observed.Or(c.Environment).Or(c.Default) }

// Detection is the nominal time to notice a dead peer: at least the first, and at most the second.
func (c *Connection) Detection() (bounds [2]opt.Value[time.Duration]) {
	for i, fallback := range RoCEDefaults {
		s := c.Settings()
		if c.RoCEDefault {
			s.AckTimeout = opt.Of(fallback)
		}
		bounds[i] = s.Detection(c.Driver)
	}
	return bounds
}

type qpKey struct {
	device string
	number uint32
}

// Connections lists a host's reliable QPs that are connected. Observations are oldest first.
func Connections(s *snapshot.Snapshot, observations []*conn.QP) (connections []*Connection) {
	seen := map[qpKey][]*conn.QP{}
	for _, q := range observations {
		seen[qpKey{q.Device, q.Number}] = append(seen[qpKey{q.Device, q.Number}], q)
	}
	owners := s.Owners()
	for _, device := range s.Devices {
		sample := s.Latest().Device(device.Name)
		ids, qps, listeners := sample.CMIDsByQP(), sample.Objects[snapshot.KindQP], listenersIn(sample)
		for i := range qps {
			qp := &qps[i]
			if !isConnected(qp.QP) {
				continue
			}
			c := &Connection{Device: device.Name, Driver: device.Driver, Number: qp.ID, Owner: owners.Of(qp), IWARP: device.Protocol == ib.ProtocolIWARP}
			id := ids[qp.ID]
			if id != nil {
				c.Peer, c.Owner = id.CMID.Dst, owners.Of(id) // the kernel books a consumer's QP to rdma_cm
			}
			if connections = append(connections, c); c.IWARP {
				continue
			}
			c.observe(qp.QP, seen[qpKey{device.Name, qp.ID}])
			if id == nil {
				c.assumeLibrary(s.Process(c.Owner.PID), qp.Kernel)
			} else {
				c.assumeConsumer(id.Kernel, listeners[listener{id.Kernel, id.CMID.Src.Port()}], device.Protocol == ib.ProtocolRoCE)
			}
		}
	}
	return connections
}

func isConnected(qp *snapshot.QP) bool {
	return qp != nil && slices.Contains([]ib.QPType{ib.QPTypeRC, ib.QPTypeXRCInitiator, ib.QPTypeDriver}, qp.Type) &&
		qp.State >= ib.QPStateRTS && qp.State < ib.QPStateError
}

type listener struct {
	module string
	port   uint16
}

func listenersIn(sample *snapshot.DeviceSample) map[listener]bool {
	listeners := map[listener]bool{}
	for _, id := range sample.Objects[snapshot.KindCMID] {
		if id.CMID != nil && id.CMID.State == ib.CMIDListen {
			listeners[listener{id.Kernel, id.CMID.Src.Port()}] = true
		}
	}
	return listeners
}

// observe takes the latest observation that agrees with netlink, since QP numbers are used again.
func (c *Connection) observe(live *snapshot.QP, observations []*conn.QP) {
	for _, q := range observations {
		if !q.Ended && q.State.V >= ib.QPStateRTS && q.State.V < ib.QPStateError && (!live.RQPN.OK || q.Settings.PeerQP == live.RQPN) {
			c.Observed = q.Settings
		}
	}
}

// DoubtZero is for an answer to a query. Some drivers leave the ACK timeout out of theirs, and 0 would read as infinite.
func DoubtZero(q *conn.QP, driver string) {
	if q.Settings.AckTimeout.V == 0 && !slices.Contains([]string{"rxe", "mlx4_core", "mlx5_core"}, driver) {
		q.Settings.AckTimeout = opt.Value[ib.AckTimeout]{}
	}
}

// consumers holds what the kernel's clients pass to rdma_connect. A server gets its retry count from the client.
var consumers = map[string]struct {
	name      string
	retries   uint8
	initiates opt.Value[uint8]
}{
	"rpcrdma":     {name: "NFS/RDMA", retries: 6, initiates: opt.Of[uint8](0)},
	"nvme_rdma":   {name: "NVMe/RDMA", retries: 7, initiates: opt.Of[uint8](0)},
	"ib_iser":     {name: "iSER", retries: 7, initiates: opt.Of[uint8](1)},
	"rtrs_client": {name: "RTRS", retries: 7, initiates: opt.Of[uint8](0)},
}

func (c *Connection) assumeConsumer(module string, isServer, roce bool) {
	if known, ok := consumers[module]; ok && !isServer {
		c.DefaultOf, c.Default = known.name, ib.QPSettings{RetryCount: opt.Of(known.retries), InitiatorDepth: known.initiates}
		c.RoCEDefault = roce && !c.Observed.AckTimeout.OK
	}
}

// assumeLibrary is for QPs that were connected without rdma_cm. If a process has two libraries, either may own one.
func (c *Connection) assumeLibrary(process *snapshot.Process, module string) {
	if module == "smc" {
		c.DefaultOf, c.Default = "SMC-R", ib.QPSettings{AckTimeout: opt.Of(ib.AckTimeout(15)), RetryCount: opt.Of[uint8](7)}
	}
	if process == nil || process.Environment == nil {
		return
	}
	libraries := Libraries(process.Environment, process.Libraries)
	if len(libraries) != 1 {
		return
	}
	l := libraries[0]
	c.DefaultOf = l.Name
	c.Default, c.Environment = l.Default, l.Chosen
}
