package logs

import (
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"rdmascope/internal/ib"
)

// Cause is one thing that can lead to a code, and the command that tells it from the others.
type Cause struct {
	Summary  string   `json:"summary"`
	Command  string   `json:"command"`
	Evidence []string `json:"evidence,omitempty"`
}

type cause struct{ summary, command string }

// The commands. PID and ADDR are for the user to fill in, unless the log has the address.
const (
	askHost     = "rdmascope doctor"
	askProcess  = "rdmascope doctor --pid PID"
	askPath     = "rdmascope doctor --peer ADDR"
	askBoth     = "rdmascope doctor THIS-DUMP PEER-DUMP"
	askOverTime = "rdmascope doctor --watch 30s"
)

var (
	peerGone    = &cause{"the peer's process ended or its QP failed first: its own log has the earlier error", askBoth}
	wrongGID    = &cause{"the GID index is wrong: empty, RoCE v1 or link-local on a routed path, or not alike on both hosts", "rdmascope doctor --pid PID --peer ADDR"}
	noRoute     = &cause{"the route leaves by another interface, or the neighbour does not answer", askPath}
	mtuDiffers  = &cause{"the MTU differs along the path, so that only large messages are lost", askBoth}
	linkDown    = &cause{"a link is down or flapping", askOverTime}
	lossyFabric = &cause{"the fabric drops or stalls packets under load: congestion, or PFC and ECN settings that differ", askOverTime}
	shortTimer  = &cause{"the ACK timeout is too short for this fabric", "rdmascope timeouts --pid PID"}
	gpuDirect   = &cause{"with GPU memory: PCIe ACS or the IOMMU is in the way, or the peer-memory module is missing", askHost}
	noReceives  = &cause{"the peer's program is slow to post receives, or has stopped", "rdmascope doctor --watch 30s  # on the peer"}
	badBuffer   = &cause{"the program used a wrong key, address or length, or memory that it had deregistered", askProcess}
	badRemote   = &cause{"the key or address is wrong for the peer's memory, or the peer deregistered it, as it does on exit", askBoth}
	sizesDiffer = &cause{"the two ends disagree on message size, access rights or the depth of RDMA reads", "rdmascope timeouts  # on both hosts"}
	peerFault   = &cause{"the peer's receive buffer or adapter failed: its own log has the local error", askBoth}
	adapter     = &cause{"the adapter or its driver failed, was reset or was removed: see the kernel log", askHost}
	programBug  = &cause{"the program asked for something that this QP or device does not allow", askProcess}
	noListener  = &cause{"the server is not running yet, or listens on another address or port", "rdmascope doctor --peer ADDR:PORT --from PEER-DUMP"}
	refusal     = &cause{"the peer's program refused, for reasons of its own: see its log, or the private data in a capture", "rdmascope trace --failed  # on the peer"}
	slowAccept  = &cause{"the peer's program is stuck, and does not accept", "rdmascope doctor  # on the peer"}
	staleState  = &cause{"one end restarted, and the other still holds the old connection", askBoth}
	peerLimits  = &cause{"the peer has run out of QPs or memory", "rdmascope doctor  # on the peer"}
	noRDMAThere = &cause{"the peer is down, has no RDMA device on that address, or a firewall drops UDP port 4791", askPath}
	portDown    = &cause{"the port is down, or has no subnet manager", askHost}
	addressMove = &cause{"an address was added or removed, or a bond failed over, so GID indexes may have moved", askProcess}
	memlock     = &cause{"the memlock limit is too low", askProcess}
	exhausted   = &cause{"the device's or the cgroup's limit on objects is reached, perhaps by a leak", askOverTime}
	missing     = &cause{"a module, provider library or /dev/infiniband node is missing or forbidden, as in many containers", askProcess}
	portTaken   = &cause{"another program has that port", "rdmascope res show cm_id"}
	notLocal    = &cause{"the address belongs to no RDMA device", askPath}
	earlier     = &cause{"an earlier error, the peer's disconnect or the program's own teardown put the QP into the error state", askBoth}
)

// causeTable holds the causes of the codes with numbers, the most often reported first.
func causeTable(family Family) map[int][]*cause {
	switch family {
	case Completion:
		return map[int][]*cause{
			1: {sizesDiffer, badBuffer}, 2: {programBug, adapter}, 4: {badBuffer, gpuDirect}, 5: {earlier}, 6: {badBuffer}, 7: {staleState, adapter},
			8: {badBuffer}, 9: {sizesDiffer, mtuDiffers}, 10: {badRemote, gpuDirect}, 11: {peerFault, gpuDirect},
			12: {peerGone, wrongGID, noRoute, mtuDiffers, linkDown, lossyFabric, shortTimer}, 13: {noReceives},
			16: {peerFault}, 19: {adapter}, 20: {noRDMAThere, linkDown}, 21: {adapter},
		}
	case Reject:
		return map[int][]*cause{
			1: {peerLimits}, 3: {peerLimits}, 4: {slowAccept, peerGone}, 6: {staleState}, 7: {staleState}, 8: {noListener}, 10: {staleState},
			12: {wrongGID}, 26: {mtuDiffers}, 27: {sizesDiffer}, 28: {refusal, peerLimits}, 30: {staleState},
		}
	case CMEvent:
		return map[int][]*cause{
			int(ib.EventAddrError): {noRoute, notLocal, portDown}, int(ib.EventRouteError): {portDown, wrongGID},
			int(ib.EventConnectError): {wrongGID, exhausted, peerGone}, int(ib.EventUnreachable): {noRDMAThere, noRoute, wrongGID, slowAccept},
			int(ib.EventRejected): {noListener, refusal}, int(ib.EventDeviceRemoval): {adapter}, int(ib.EventMulticastError): {portDown},
			int(ib.EventAddrChange): {addressMove},
		}
	case AsyncEvent:
		return map[int][]*cause{
			0: {programBug, adapter}, 1: {adapter, programBug}, 2: {sizesDiffer}, 3: {badBuffer, gpuDirect}, 7: {linkDown}, asyncDeviceFatal: {adapter},
			asyncPortError: {linkDown}, 14: {adapter}, asyncGIDChange: {addressMove}, 19: {adapter},
		}
	}
	return nil
}

func causesOf(c Code) []*cause {
	switch {
	case c.Family == FailedCall:
		return callCauses(c.Subject, syscall.Errno(c.Number))
	case c.Subject == noDevice:
		return []*cause{missing, portDown}
	}
	causes := causeTable(c.Family)[c.Number]
	if causes == nil && c.Family == Reject {
		return []*cause{refusal}
	}
	return causes
}

func callCauses(function string, errno syscall.Errno) []*cause {
	is := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(function, part) })
	}
	switch {
	case errno == syscall.EIO:
		return []*cause{adapter}
	case errno == syscall.EADDRINUSE:
		return []*cause{portTaken}
	case is("_reg_") && (errno == syscall.EFAULT || errno == syscall.EINVAL):
		return []*cause{gpuDirect, badBuffer}
	case is("_reg_"):
		return []*cause{memlock, exhausted, gpuDirect}
	case is("modify_qp", "create_ah") && (errno == syscall.ETIMEDOUT || errno == syscall.ENETUNREACH || errno == syscall.EHOSTUNREACH):
		return []*cause{noRoute, wrongGID, linkDown}
	case is("modify_qp", "create_ah", "query_gid"):
		return []*cause{wrongGID, noRoute, portDown, programBug}
	case is("open_device", "device_list", "event_channel", "create_id"):
		return []*cause{missing}
	case is("create_", "alloc_") && errno == syscall.EINVAL:
		return []*cause{programBug}
	case is("create_", "alloc_"):
		return []*cause{memlock, exhausted}
	case is("resolve_", "bind_addr"):
		return []*cause{notLocal, noRoute, portDown}
	case is("connect") && (errno == syscall.ECONNRESET || errno == syscall.ECONNREFUSED):
		return []*cause{noListener, refusal}
	case is("connect"):
		return []*cause{noRDMAThere, noRoute, wrongGID}
	}
	return []*cause{programBug, adapter}
}

// Causes lists what can lead to a code. It is empty for one that reports no trouble.
func (c Code) Causes() []Cause { return weigh(c, "", nil) }

// weigh puts the causes with evidence first, and drops none: a log seldom proves one.
func weigh(code Code, peer string, evidence map[*cause][]string) (causes []Cause) {
	for _, c := range causesOf(code) {
		command := c.command
		if _, err := netip.ParseAddr(peer); err == nil {
			command = strings.Replace(command, "ADDR ", peer+" ", 1)
			if start, ok := strings.CutSuffix(command, "ADDR"); ok {
				command = start + peer
			}
		}
		causes = append(causes, Cause{c.summary, command, slices.Sorted(slices.Values(evidence[c]))})
	}
	slices.SortStableFunc(causes, func(a, b Cause) int { return min(1, len(b.Evidence)) - min(1, len(a.Evidence)) })
	return causes
}
