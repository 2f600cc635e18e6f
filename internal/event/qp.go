package event

import (
	"net/netip"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
)

// maskedFields gives the bit of enum ib_qp_attr_mask without which a field of struct ib_qp_attr is not valid.
var maskedFields = [...]struct {
	field Field
	bit   uint8
}{
	{QPState, 0}, {Port, 5}, {GRH, 7}, {AddressType, 7}, {PathMTU, 8}, {AckTimeout, 9}, {RetryCount, 10}, {RNRRetry, 11},
	{InitiatorDepth, 13}, {RNRTimer, 15}, {ResponderResources, 17}, {RemoteQP, 20},
}

// DropUnset removes from an event about a QP the fields that the kernel's caller did not fill in.
func (e *Event) DropUnset() {
	if !e.Kind.IsQP() {
		return
	}
	for _, m := range maskedFields {
		if e.Has(AttributeMask) && e.Uint(AttributeMask)>>m.bit&1 == 0 {
			e.unset(m.field)
		}
	}
	const globalRoute, infiniBandAddress = 1, 1 // IB_AH_GRH and RDMA_AH_ATTR_TYPE_IB
	if e.Uint(GRH)&globalRoute == 0 {
		e.unset(GIDIndex)
		e.GID = netip.Addr{}
	}
	if e.Uint(AddressType) != infiniBandAddress {
		e.unset(DLID)
	}
	e.unset(GRH)
	e.unset(AddressType)
	if code := e.Uint(PathMTU); code >= 1 && code <= 5 { // enum ib_mtu
		e.Set(PathMTU, 128<<code)
	} else {
		e.unset(PathMTU)
	}
}

func (e *Event) unset(f Field) { e.present[f/64] &^= 1 << (f % 64) }

// QPSettings gives what an event about a QP sets or shows. A value that its field on the wire cannot hold is left out.
func (e *Event) QPSettings() ib.QPSettings {
	const highestQPN = 1<<24 - 1
	return ib.QPSettings{
		AckTimeout: upTo(e, AckTimeout, ib.MaxAckTimeout), RetryCount: upTo[uint8](e, RetryCount, ib.MaxRetryCount),
		RNRRetry: upTo[uint8](e, RNRRetry, ib.EndlessRNRRetry), RNRTimer: upTo(e, RNRTimer, ib.MaxRNRTimer),
		ResponderResources: upTo[uint8](e, ResponderResources, 255), InitiatorDepth: upTo[uint8](e, InitiatorDepth, 255),
		PathMTU: upTo[uint32](e, PathMTU, 4096), GIDIndex: upTo[uint8](e, GIDIndex, 255), PeerGID: e.GID,
		PeerLID: upTo[uint16](e, DLID, 0xffff), PeerQP: upTo[uint32](e, RemoteQP, highestQPN),
	}
}

func upTo[T ~uint8 | ~uint16 | ~uint32](e *Event, f Field, highest T) opt.Value[T] {
	if !e.Has(f) || e.Uint(f) > uint64(highest) {
		return opt.Value[T]{}
	}
	return opt.Of(T(e.Uint(f)))
}
