package nldev

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// decodeObject reads an entry of a dump, or the reply to a request by id: they hold the same attributes.
func decodeObject(o *snapshot.Object, kind snapshot.Kind, payload []byte) error {
	*o = snapshot.Object{Kind: kind}
	allocatePart(o)
	d := decoder{rest: payload}
	idAttr := kindABI[kind].id
	for d.next() {
		switch d.kind {
		case idAttr:
			o.ID = d.u32()
		case attrDevIndex, attrDevName:
		case attrPortIndex:
			o.Port = d.u32()
		case attrResPID:
			o.PID = d.u32()
		case attrResKernName:
			o.Kernel = d.text()
		case attrResPDN:
			o.PDN = opt.Of(d.u32())
		case attrResCTXN:
			o.CTXN = opt.Of(d.u32())
		case attrResSubtype:
			o.EnsureDriver().Subtype = d.text()
		case attrDriver:
			decodeDriverData(o.EnsureDriver(), &d)
		default:
			decodePart(o, &d)
		}
	}
	return d.err
}

func allocatePart(o *snapshot.Object) {
	switch o.Kind {
	case snapshot.KindQP:
		o.QP = new(snapshot.QP)
	case snapshot.KindCMID:
		o.CMID = new(snapshot.CMID)
	case snapshot.KindCQ:
		o.CQ = new(snapshot.CQ)
	case snapshot.KindMR:
		o.MR = new(snapshot.MR)
	case snapshot.KindPD:
		o.PD = new(snapshot.PD)
	case snapshot.KindSRQ:
		o.SRQ = new(snapshot.SRQ)
	}
}

func decodePart(o *snapshot.Object, d *decoder) {
	switch o.Kind {
	case snapshot.KindQP:
		decodeQP(o.QP, d)
	case snapshot.KindCMID:
		decodeCMID(o.CMID, d)
	case snapshot.KindCQ:
		decodeCQ(o.CQ, d)
	case snapshot.KindMR:
		decodeMR(o.MR, d)
	case snapshot.KindPD:
		decodePD(o.PD, d)
	case snapshot.KindSRQ:
		decodeSRQ(o.SRQ, d)
	}
}

func decodeQP(qp *snapshot.QP, d *decoder) {
	switch d.kind {
	case attrResType:
		qp.Type = ib.QPType(d.u8())
	case attrResState:
		qp.State = ib.QPState(d.u8())
	case attrResSQPSN:
		qp.SQPSN = d.u32()
	case attrResRQPSN:
		qp.RQPSN = opt.Of(d.u32())
	case attrResRQPN:
		qp.RQPN = opt.Of(d.u32())
	case attrResPathMigState:
		qp.PathMig = opt.Of(ib.PathMigration(d.u8()))
	}
}

func decodeCMID(id *snapshot.CMID, d *decoder) {
	switch d.kind {
	case attrResState:
		id.State = ib.CMIDState(d.u8())
	case attrResPS:
		id.PortSpace = ib.PortSpace(d.u32())
	case attrResLQPN:
		id.LQPN = opt.Of(d.u32())
	case attrResType:
		id.QPType = opt.Of(ib.QPType(d.u8()))
	case attrResSrcAddr:
		id.Src = decodeSockaddr(d.value)
	case attrResDstAddr:
		id.Dst = decodeSockaddr(d.value)
	}
}

// decodeSockaddr reads a sockaddr_storage. AF_IB's layout is struct sockaddr_ib in include/rdma/ib.h.
func decodeSockaddr(b []byte) netip.AddrPort {
	if len(b) < 32 {
		return netip.AddrPort{}
	}
	switch binary.NativeEndian.Uint16(b) {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(b[4:])), binary.BigEndian.Uint16(b[2:]))
	case unix.AF_INET6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(b[8:])), binary.BigEndian.Uint16(b[2:]))
	case unix.AF_IB:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(b[8:])), binary.BigEndian.Uint16(b[30:]))
	}
	return netip.AddrPort{}
}

func decodeCQ(cq *snapshot.CQ, d *decoder) {
	switch d.kind {
	case attrResCQE:
		cq.Entries = d.u32()
	case attrResUsecnt:
		cq.Users = d.u64()
	case attrResPollCtx:
		cq.PollContext = opt.Of(ib.PollContext(d.u8()))
	case attrDevDIM:
		cq.AdaptiveModeration = opt.Of(d.u8() != 0)
	}
}

func decodeMR(mr *snapshot.MR, d *decoder) {
	switch d.kind {
	case attrResMrlen:
		mr.Length = d.u64()
	case attrResRkey:
		mr.RKey = opt.Of(d.u32())
	case attrResLkey:
		mr.LKey = opt.Of(d.u32())
	case attrResIOVA:
		mr.IOVA = opt.Of(d.u64())
	}
}

func decodePD(pd *snapshot.PD, d *decoder) {
	switch d.kind {
	case attrResUsecnt:
		pd.Users = d.u64()
	case attrResLocalDMALkey:
		pd.LocalDMALKey = opt.Of(d.u32())
	case attrResUnsafeGlobalRkey:
		pd.UnsafeGlobalRKey = opt.Of(d.u32())
	}
}

func decodeSRQ(srq *snapshot.SRQ, d *decoder) {
	switch d.kind {
	case attrResType:
		srq.Type = ib.SRQType(d.u8())
	case attrResCQN:
		srq.CQN = opt.Of(d.u32())
	case attrResQP:
		d.nested(func(entry *decoder) {
			var run snapshot.QPRange
			entry.nested(func(field *decoder) {
				switch field.kind {
				case attrResLQPN:
					run = snapshot.QPRange{First: field.u32(), Last: field.u32()}
				case attrMinRange:
					run.First = field.u32()
				case attrMaxRange:
					run.Last = field.u32()
				}
			})
			srq.Members = append(srq.Members, run)
		})
	}
}

// decode reads a flat run of name, optional print type, value; name, and so on.
func decodeDriverData(data *snapshot.DriverData, table *decoder) {
	var attr snapshot.DriverAttr
	named := false
	var visit func(d *decoder)
	visit = func(d *decoder) {
		switch d.kind {
		case attrDriverEntry:
			d.nested(visit)
			return
		case attrDriverPrintType:
			attr.Hex = d.u8() == 1
			return
		case attrDriverString:
			if !named {
				attr, named = snapshot.DriverAttr{Name: d.text()}, true
				return
			}
			attr.Text = d.text()
		case attrDriverU32:
			attr.Number = opt.Of(uint64(d.u32()))
		case attrDriverS32:
			attr.Number, attr.Signed = opt.Of(uint64(int32(d.u32()))), true
		case attrDriverU64, attrDriverS64:
			attr.Number, attr.Signed = opt.Of(d.u64()), d.kind == attrDriverS64
		default:
			return
		}
		if named {
			data.Attrs, named = append(data.Attrs, attr), false
		}
	}
	table.nested(visit)
}

func decodeRaw(payload []byte) ([]byte, error) {
	d := decoder{rest: payload}
	for d.next() {
		if d.kind == attrResRaw {
			return bytes.Clone(d.value), nil
		}
	}
	return nil, d.err
}
