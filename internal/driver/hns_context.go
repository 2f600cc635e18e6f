package driver

import (
	"encoding/binary"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// hnsStruct is a structure of little-endian words, whose bits count from the lowest of the first word.
type hnsStruct []byte

// field reads a field that lies within one word, by its highest and lowest bit, as hns_roce_hw_v2.h gives them.
func (s hnsStruct) field(high, low int) uint32 {
	return binary.LittleEndian.Uint32(s[low/32*4:]) << (31 - high%32) >> (31 - high + low)
}

// hnsStates is enum hns_roce_v2_qp_state.
func hnsStates() map[uint32]ib.QPState {
	return map[uint32]ib.QPState{
		0: ib.QPStateReset, 1: ib.QPStateInit, 2: ib.QPStateRTR, 3: ib.QPStateRTS,
		4: ib.QPStateSQD, 5: ib.QPStateSQE, 6: ib.QPStateError, 7: ib.QPStateSQD,
	}
}

// decodeHNSQP reads struct hns_roce_v2_qp_context. Older kernels give a few chosen words of it, which are refused
// as too short. The ACK timeout is left out: one revision of the chip adds 10 to it, and the context does not say which.
func decodeHNSQP(o *snapshot.Object) (*snapshot.QPContext, error) {
	const size = 512
	qpc := hnsStruct(o.Driver.Raw)
	if len(qpc) < size {
		return nil, errShortContext
	}
	if err := checkAgainstNetlink(o.QP, hnsStates(), qpc.field(479, 477), qpc.field(439, 416)); err != nil { // QPC_QP_ST, QPC_DQPN
		return nil, err
	}
	c := &snapshot.QPContext{}
	c.PeerQP = o.QP.RQPN
	c.PeerGID = gidAt(qpc[224/8:])                 // QPC_DGID
	c.PathMTU = pathMTU(qpc.field(191, 188))       // QPC_MTU
	c.NextSendPSN = opt.Of(qpc.field(1375, 1352))  // QPC_SQ_CUR_PSN
	c.NextReceivePSN = opt.Of(qpc.field(863, 840)) // QPC_RX_REQ_EPSN
	// QPC_SQ_SHIFT, QPC_SQ_PRODUCER_IDX, QPC_SQ_CONSUMER_IDX. Only one bit above the queue's size is relied on.
	shift := qpc.field(139, 136)
	c.Send = counted(snapshot.Requests, qpc.field(1263, 1248), qpc.field(1279, 1264), shift+1, 1<<shift)
	if !isRequester(o.QP, c) {
		return c, nil
	}
	c.RNRTimer = opt.Of(ib.RNRTimer(qpc.field(639, 635)))             // QPC_MIN_RNR_TIME
	c.ResponderResources = powerOfTwo(qpc.field(1102, 1100))          // QPC_RR_MAX
	c.InitiatorDepth = powerOfTwo(qpc.field(1663, 1661))              // QPC_SR_MAX
	c.RetryCount = smallValue(qpc.field(1690, 1688))                  // QPC_RETRY_NUM_INIT
	c.RetriesLeft = smallValue(qpc.field(1695, 1693))                 // QPC_RETRY_CNT
	c.RNRRetry = smallValue(qpc.field(1946, 1944))                    // QPC_RNR_NUM_INIT
	c.RNRRetriesLeft = smallValue(qpc.field(1949, 1947))              // QPC_RNR_CNT
	c.LastAckedPSN = opt.Of((qpc.field(1943, 1920) - 1) & ib.PSNMask) // QPC_RX_ACK_EPSN, the next that it expects
	c.Unacknowledged = unacknowledged(c.LastAckedPSN.V, c.NextSendPSN.V)
	return c, nil
}

// decodeHNSCQ reads the attributes of hns_roce_restrack.c. A process keeps its CQ's index itself, so the kernel's stays 0.
func decodeHNSCQ(o *snapshot.Object) (*snapshot.CQContext, error) {
	consumer := attributes(o.Driver.Attrs).number("cons_index")
	if o.Kernel == "" || !consumer.OK {
		return nil, nil
	}
	return &snapshot.CQContext{Consumer: consumer}, nil
}
