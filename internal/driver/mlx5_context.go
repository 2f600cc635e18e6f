package driver

import (
	"encoding/binary"
	"errors"
	"fmt"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// mlx5's raw contexts are the firmware's resource dumps, which hw/mlx5/restrack.c passes on unchanged. The layouts
// and the names in comments are those of include/linux/mlx5/mlx5_ifc.h.

// mlx5Struct is a structure of big-endian words, whose bits count from the highest of the first word.
type mlx5Struct []byte

// field reads a field that lies within one word.
func (s mlx5Struct) field(offset, width int) uint32 {
	return binary.BigEndian.Uint32(s[offset/32*4:]) << (offset % 32) >> (32 - width)
}

// mlx5Resource finds the resource among a dump's segments. It returns the resource's number, and size bytes from an
// offset in its payload. The firmware chooses the types of resources; those of other segments are fixed.
func mlx5Resource(dump []byte, offset, size int) (uint32, mlx5Struct, error) {
	const (
		firstControlSegment, errorSegment = 0xfff0, 0xfffc
		resourceHeader                    = 16
	)
	for len(dump) >= 4 {
		length, kind := 4*int(binary.BigEndian.Uint16(dump)), binary.BigEndian.Uint16(dump[2:])
		switch {
		case length == 0 || length > len(dump):
			return 0, nil, fmt.Errorf("it has a segment of %d bytes where %d are left", length, len(dump))
		case kind == errorSegment:
			return 0, nil, errors.New("the firmware answered with an error")
		case kind >= firstControlSegment:
			dump = dump[length:]
		case length < resourceHeader+offset+size:
			return 0, nil, errShortContext
		default:
			return mlx5Struct(dump).field(0x40, 32), mlx5Struct(dump[resourceHeader+offset:][:size]), nil // index1
		}
	}
	return 0, nil, errors.New("it holds no resource")
}

// mlx5States is enum mlx5_qp_state.
func mlx5States() map[uint32]ib.QPState {
	return map[uint32]ib.QPState{
		0: ib.QPStateReset, 1: ib.QPStateInit, 2: ib.QPStateRTR, 3: ib.QPStateRTS,
		4: ib.QPStateSQE, 5: ib.QPStateSQD, 6: ib.QPStateError, 7: ib.QPStateSQD,
	}
}

func decodeMLX5QP(o *snapshot.Object) (*snapshot.QPContext, error) {
	const offsetInQueryQPOut, size = 0xc0 / 8, 0x740 / 8
	_, qpc, err := mlx5Resource(o.Driver.Raw, offsetInQueryQPOut, size)
	if err != nil {
		return nil, err
	}
	if err := checkAgainstNetlink(o.QP, mlx5States(), qpc.field(0, 4), qpc.field(0xa8, 24)); err != nil { // state, remote_qpn
		return nil, err
	}
	c := &snapshot.QPContext{
		SendCQ:    opt.Of(qpc.field(0x3e8, 24)), // cqn_snd
		ReceiveCQ: opt.Of(qpc.field(0x4e8, 24)), // cqn_rcv
	}
	c.PeerQP = o.QP.RQPN
	c.PathMTU = pathMTU(qpc.field(0x40, 3))         // mtu
	c.NextSendPSN = opt.Of(qpc.field(0x3c8, 24))    // next_send_psn
	c.NextReceivePSN = opt.Of(qpc.field(0x4a8, 24)) // next_rcv_psn
	path := qpc[0xc0/8:]                            // primary_address_path
	decodeMLX5Path(c, path)
	decodeMLX5Queues(c, qpc)
	if o.QP.Type == ib.QPTypeRC && c.PathMTU.OK {
		c.RNRTimer = opt.Of(ib.RNRTimer(qpc.field(0x4a3, 5)))  // min_rnr_nak
		c.ResponderResources = powerOfTwo(qpc.field(0x488, 3)) // log_rra_max
	}
	if !isRequester(o.QP, c) {
		return c, nil
	}
	c.AckTimeout = opt.Of(ib.AckTimeout(path.field(0x40, 5))) // ack_timeout
	c.InitiatorDepth = powerOfTwo(qpc.field(0x388, 3))        // log_sra_max
	c.RetryCount = smallValue(qpc.field(0x38d, 3))            // retry_count
	c.RNRRetry = smallValue(qpc.field(0x390, 3))              // rnr_retry
	c.RNRRetriesLeft = smallValue(qpc.field(0x395, 3))        // cur_rnr_retry
	c.RetriesLeft = smallValue(qpc.field(0x398, 3))           // cur_retry_count
	c.LastAckedPSN = opt.Of(qpc.field(0x448, 24))             // last_acked_psn
	// The driver never sets last_acked_psn, so it may mean nothing until something has been sent. Packets are taken to
	// be in flight only on a QP that has had sends posted.
	hasSent := c.Send.V.Producer != 0 || c.Send.V.Consumer != 0
	if inFlight := unacknowledged(c.LastAckedPSN.V, c.NextSendPSN.V); hasSent || inFlight.V == 0 {
		c.Unacknowledged = inFlight
	}
	return c, nil
}

// decodeMLX5Path reads an ads. An InfiniBand path has a LID, and a GID only with a global route. A RoCE path has a GID.
func decodeMLX5Path(c *snapshot.QPContext, path mlx5Struct) {
	const firstMulticastLID = 0xc000
	lid := path.field(0x30, 16) // rlid
	if lid != 0 && lid < firstMulticastLID {
		c.PeerLID = opt.Of(uint16(lid))
	}
	if c.PeerLID.OK && path.field(0x28, 1) == 0 { // grh
		return
	}
	c.PeerGID = gidAt(path[0x80/8:]) // rgid_rip
	if c.PeerGID.IsValid() {
		c.GIDIndex = smallValue(path.field(0x48, 8)) // src_addr_index
	}
}

func decodeMLX5Queues(c *snapshot.QPContext, qpc mlx5Struct) {
	if qpc.field(0x50, 1) == 0 { // no_sq
		// sw_sq_wqebb_counter, hw_sq_wqebb_counter, log_sq_size
		c.Send = counted(snapshot.Blocks, qpc.field(0x5b0, 16), qpc.field(0x5a0, 16), 16, 1<<qpc.field(0x51, 4))
	}
	const ownReceiveQueue = 0                   // MLX5_NON_ZERO_RQ
	if qpc.field(0x565, 3) == ownReceiveQueue { // rq_type
		// sw_rq_counter, hw_rq_counter, log_rq_size. The counters have 32 bits, but the doorbell that feeds one has 16.
		c.Receive = counted(snapshot.Requests, qpc.field(0x5e0, 32), qpc.field(0x5c0, 32), 16, 1<<qpc.field(0x49, 4))
	}
}

func decodeMLX5CQ(o *snapshot.Object) (*snapshot.CQContext, error) {
	const offsetInQueryCQOut, size = 0x80 / 8, 0x200 / 8
	number, cqc, err := mlx5Resource(o.Driver.Raw, offsetInQueryCQOut, size)
	if err != nil {
		return nil, err
	}
	// The driver reports one entry fewer than the CQ has. That is all that netlink and the context have in common.
	capacity := uint32(1) << cqc.field(0x63, 5) // log_cq_size
	if capacity-1 != o.CQ.Entries {
		return nil, fmt.Errorf("it has %d entries, and netlink's has %d", capacity-1, o.CQ.Entries)
	}
	statuses := map[uint32]snapshot.CQStatus{0: snapshot.CQWorking, 0x9: snapshot.CQOverflowed, 0xa: snapshot.CQWriteFailed}
	status, known := statuses[cqc.field(0, 4)]
	if !known {
		return nil, fmt.Errorf("its status has the unknown code %d", cqc.field(0, 4))
	}
	// producer_counter, consumer_counter
	queue := counted(snapshot.Completions, cqc.field(0x168, 24), cqc.field(0x148, 24), 24, capacity)
	return &snapshot.CQContext{Number: opt.Of(number), Status: status, Queue: queue}, nil
}
