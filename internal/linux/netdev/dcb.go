package netdev

import (
	"encoding/binary"
	"errors"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"rdmascope/internal/linux/nlattr"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// From include/uapi/linux/dcbnl.h.
const (
	dcbCmdIEEEGet    = 21
	dcbAttrIfname    = 1
	dcbAttrIEEE      = 13
	dcbAttrETS       = 1
	dcbAttrPFC       = 2
	dcbAttrAppTable  = 3
	dcbSelectorDSCP  = 5
	dcbHeaderSize    = 4
	dcbPFCSize       = 136 // struct ieee_pfc
	dcbETSSize       = 59  // struct ieee_ets
	dcbAppSize       = 4   // struct dcb_app
	dcbPriorityClass = 27  // offset of ieee_ets.prio_tc
)

// ReadDCB reads a netdev's DCB settings. The error is errors.ErrUnsupported if the driver or the kernel has no DCB.
func ReadDCB(name string) (snapshot.DCB, error) {
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return snapshot.DCB{}, err
	}
	defer conn.Close()
	attrs, err := netlink.MarshalAttributes([]netlink.Attribute{{Type: dcbAttrIfname, Data: append([]byte(name), 0)}})
	if err != nil {
		return snapshot.DCB{}, err
	}
	replies, err := conn.Execute(netlink.Message{
		Header: netlink.Header{Type: unix.RTM_GETDCB, Flags: netlink.Request},
		Data:   append([]byte{unix.AF_UNSPEC, dcbCmdIEEEGet, 0, 0}, attrs...),
	})
	if err != nil {
		return snapshot.DCB{}, err
	}
	if len(replies) == 0 {
		return snapshot.DCB{}, errors.New("no reply")
	}
	return decodeDCB(replies[0].Data)
}

func decodeDCB(data []byte) (snapshot.DCB, error) {
	var dcb snapshot.DCB
	d, err := netlink.NewAttributeDecoder(data[min(len(data), dcbHeaderSize):])
	if err != nil {
		return dcb, err
	}
	for d.Next() {
		if d.Type() == dcbAttrIEEE {
			nlattr.EachNested(d, func(d *netlink.AttributeDecoder) { decodeIEEE(&dcb, d) })
		}
	}
	return dcb, d.Err()
}

func decodeIEEE(dcb *snapshot.DCB, d *netlink.AttributeDecoder) {
	switch b := d.Bytes(); {
	case d.Type() == dcbAttrETS && len(b) >= dcbETSSize:
		dcb.Bandwidth = opt.Of([snapshot.Priorities]uint8(b[3:]))
		dcb.TrafficClass = opt.Of([snapshot.Priorities]uint8(b[dcbPriorityClass:]))
	case d.Type() == dcbAttrPFC && len(b) >= dcbPFCSize:
		pfc := snapshot.PFC{Enabled: b[1]}
		for i := range snapshot.Priorities {
			pfc.Sent[i] = binary.NativeEndian.Uint64(b[8+8*i:])
			pfc.Received[i] = binary.NativeEndian.Uint64(b[8+8*(snapshot.Priorities+i):])
		}
		dcb.PFC = opt.Of(pfc)
	case d.Type() == dcbAttrAppTable:
		nlattr.EachNested(d, func(d *netlink.AttributeDecoder) {
			if app := d.Bytes(); len(app) >= dcbAppSize && app[0] == dcbSelectorDSCP {
				if dcb.DSCP == nil {
					dcb.DSCP = map[uint16]uint8{}
				}
				dcb.DSCP[binary.NativeEndian.Uint16(app[2:])] = app[1]
			}
		})
	}
}
