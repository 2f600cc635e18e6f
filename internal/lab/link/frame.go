package link

import (
	"encoding/binary"

	"rdmascope/internal/ib"
)

// cmMessage names the CM message in a RoCE v2 frame, as Soft-RoCE sends it.
func cmMessage(frame []byte) (name string, ok bool) {
	const (
		typeAt, vlanTag, ipv4, ipv6 = 12, 0x8100, 0x0800, 0x86dd
		udp, rocePort               = 17, 4791
		datagramSend, managementQP  = 0x64, 1
		madAt                       = 8 + 12 + 8 // after the UDP, base transport and datagram headers
		madHeaderSize, cmClass      = 24, 7
	)
	be := binary.BigEndian
	if len(frame) < 100 { // shorter than any MAD, and longer than the headers below
		return "", false
	}
	rest := frame[typeAt:]
	if be.Uint16(rest) == vlanTag {
		rest = rest[4:]
	}
	switch kind, ip := be.Uint16(rest), rest[2:]; {
	case kind == ipv4 && ip[9] == udp:
		rest = ip[int(ip[0]&0xf)*4:]
	case kind == ipv6 && ip[6] == udp:
		rest = ip[40:]
	default:
		return "", false
	}
	if len(rest) < madAt+madHeaderSize || be.Uint16(rest[2:]) != rocePort || rest[8] != datagramSend ||
		be.Uint32(rest[12:])&0xffffff != managementQP || rest[madAt+1] != cmClass {
		return "", false
	}
	return ib.CMMessage(be.Uint16(rest[madAt+16:])).String(), true
}
