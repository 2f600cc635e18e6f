package redact

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"net/netip"
)

// mapper replaces values by others that depend on them and on a secret key alone.
type mapper struct {
	key   []byte
	flips map[node]uint64
}

// space is a set of numbers that is mapped onto itself. Each is held in the top bits of a uint64.
type space uint8

const (
	spaceIPv4   space = iota
	spaceSubnet       // the first half of an IPv6 address or a GID
	spaceGUID         // the second half, and GUIDs, so that a GID still ends in its port's GUID
)

// node is a prefix in a space.
type node struct {
	space  space
	length uint8
	bits   uint64
}

// meaningful holds the prefixes that say what kind of address it is, and stay as they are.
var meaningful = [...][]node{
	spaceIPv4:   {{length: 32}, {length: 8, bits: 127 << 56}, {length: 16, bits: 0xa9fe << 48}, {length: 3, bits: 0xe0 << 56}, {length: 32, bits: 0xffffffff << 32}},
	spaceSubnet: {{length: 64}, {length: 64, bits: 0xfe80 << 48}, {length: 16, bits: 0xff02 << 48}},
	spaceGUID:   {{length: 64}},
}

func (m *mapper) digest(domain string, value []byte) []byte {
	mac := hmac.New(sha256.New, m.key)
	mac.Write([]byte(domain + "\x00"))
	mac.Write(value)
	return mac.Sum(nil)
}

// token gives a short stand-in for a text.
func (m *mapper) token(domain, text string) string {
	return hex.EncodeToString(m.digest(domain, []byte(text))[:4])
}

// permute keeps prefixes: two values that share their first n bits still do, and no others. So subnets and routes mean
// what they did. Whether a bit flips depends only on the bits before it, which makes the mapping one to one.
func (m *mapper) permute(s space, value uint64, width uint8) uint64 {
	fixed := uint8(0)
	for _, prefix := range meaningful[s] {
		fixed = max(fixed, min(prefix.length, uint8(bits.LeadingZeros64(value^prefix.bits))+1))
	}
	mapped := value
	for length := fixed; length < width; length++ {
		mapped ^= m.flip(node{s, length, value &^ (^uint64(0) >> length)}) << (63 - length)
	}
	return mapped
}

func (m *mapper) flip(n node) uint64 {
	flip, known := m.flips[n]
	if !known {
		flip = uint64(m.digest("bit", binary.BigEndian.AppendUint64([]byte{byte(n.space), n.length}, n.bits))[0] & 1)
		m.flips[n] = flip
	}
	return flip
}

func (m *mapper) guid(guid uint64) uint64 { return m.permute(spaceGUID, guid, 64) }

func (m *mapper) subnet(prefix uint64) uint64 { return m.permute(spaceSubnet, prefix, 64) }

func (m *mapper) addr(addr netip.Addr) netip.Addr {
	if !addr.IsValid() {
		return addr
	}
	b := addr.As16()
	high, low := binary.BigEndian.Uint64(b[:]), binary.BigEndian.Uint64(b[8:])
	if addr.Unmap().Is4() {
		binary.BigEndian.PutUint32(b[12:], uint32(m.permute(spaceIPv4, low<<32, 32)>>32))
	} else {
		binary.BigEndian.PutUint64(b[:], m.subnet(high))
		binary.BigEndian.PutUint64(b[8:], m.guid(low))
	}
	if addr.Is4() {
		return netip.AddrFrom16(b).Unmap()
	}
	return netip.AddrFrom16(b)
}

// prefix maps a route's destination to a destination, and an interface's address to an address.
func (m *mapper) prefix(prefix netip.Prefix) netip.Prefix {
	mapped := netip.PrefixFrom(m.addr(prefix.Addr()), prefix.Bits())
	if prefix == prefix.Masked() {
		return mapped.Masked()
	}
	return mapped
}

// hardware maps a link-layer address of any length. All zeros and all ones stay.
func (m *mapper) hardware(addr []byte) []byte {
	ones := 0
	for _, b := range addr {
		ones += bits.OnesCount8(b)
	}
	if ones == 0 || ones == 8*len(addr) {
		return addr
	}
	mapped := m.digest("hardware", addr)[:min(len(addr), sha256.Size)]
	mapped[0] = mapped[0]&^3 | 2 | addr[0]&1 // set the locally administered bit, and keep the multicast bit
	return mapped
}
