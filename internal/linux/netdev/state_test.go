package netdev

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"rdmascope/internal/snapshot"
)

func encoded(header []byte, attrs ...netlink.Attribute) []byte {
	data, _ := netlink.MarshalAttributes(attrs)
	return append(header, data...)
}

// No emulated adapter has DCB, so this reply follows dcbnl_ieee_fill.
func dcbReply() []byte {
	pfc, ets := make([]byte, dcbPFCSize), make([]byte, dcbETSSize)
	pfc[1], ets[3], ets[dcbPriorityClass+3] = 1<<3, 100, 1
	binary.NativeEndian.PutUint64(pfc[8+3*8:], 11)
	binary.NativeEndian.PutUint64(pfc[72+3*8:], 22)
	apps := encoded(nil, netlink.Attribute{Type: 1, Data: binary.NativeEndian.AppendUint16([]byte{dcbSelectorDSCP, 3}, 26)})
	ieee := encoded(nil, netlink.Attribute{Type: dcbAttrETS, Data: ets}, netlink.Attribute{Type: dcbAttrPFC, Data: pfc}, netlink.Attribute{Type: dcbAttrAppTable, Data: apps})
	return encoded(make([]byte, dcbHeaderSize), netlink.Attribute{Type: dcbAttrIEEE, Data: ieee})
}

func TestDCB(t *testing.T) {
	dcb, err := decodeDCB(dcbReply())
	if pfc := dcb.PFC.V; err != nil || pfc.Enabled != 8 || pfc.Sent[3] != 11 || pfc.Received[3] != 22 || dcb.DSCP[26] != 3 || dcb.TrafficClass.V[3] != 1 {
		t.Errorf("got %+v, %v", dcb, err)
	}
}

func multipathRoute() []byte {
	hop := func(index uint32, last byte) []byte {
		head := binary.NativeEndian.AppendUint32(append(binary.NativeEndian.AppendUint16(nil, 16), 0, 0), index)
		return encoded(head, netlink.Attribute{Type: unix.RTA_GATEWAY, Data: []byte{192, 0, 2, last}})
	}
	header := []byte{unix.AF_INET, 0, 0, 0, unix.RT_TABLE_MAIN, 0, 0, unix.RTN_UNICAST, 0, 0, 0, 0}
	return encoded(header, netlink.Attribute{Type: unix.RTA_MULTIPATH, Data: append(hop(2, 8), hop(3, 9)...)})
}

func TestMultipathDefaultRoute(t *testing.T) {
	var s snapshot.Network
	if err := stateTables[2].decode(&s, multipathRoute()); err != nil || fmt.Sprint(s.Routes[0].Dst, s.Routes[0].NextHops) != "0.0.0.0/0 [{2 192.0.2.8} {3 192.0.2.9}]" {
		t.Errorf("got %+v, %v", s.Routes, err)
	}
}

func FuzzStateReplies(f *testing.F) {
	f.Add(dcbReply())
	f.Add(multipathRoute())
	f.Fuzz(func(t *testing.T, data []byte) {
		var s snapshot.Network
		for _, table := range stateTables {
			_ = table.decode(&s, data)
		}
		if _, _ = decodeDCB(data); len(s.Routes) > 0 && !s.Routes[0].Dst.IsValid() {
			t.Error("a route without a destination")
		}
	})
}
