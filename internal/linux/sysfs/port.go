package sysfs

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/netip"
	"strconv"
	"strings"

	"rdmascope/internal/ib"
	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/opt"
)

// Port is a port's attributes.
type Port struct {
	Number    uint32                  `json:"number"`
	State     opt.Value[ib.PortState] `json:"state,omitzero"`
	PhysState opt.Value[ib.PhysState] `json:"phys_state,omitzero"`
	LinkLayer ib.LinkLayer            `json:"link_layer,omitempty"`
	Rate      Rate                    `json:"rate,omitempty"`
	// The rest mean something on InfiniBand only, and are absent elsewhere.
	LID          opt.Value[uint64] `json:"lid,omitzero"`
	SMLID        opt.Value[uint64] `json:"sm_lid,omitzero"`
	LMC          opt.Value[uint64] `json:"lmc,omitzero"`
	Capabilities opt.Value[uint64] `json:"capabilities,omitzero"`
}

// Rate is a link's rate as the kernel words it: "400 Gb/sec (4X NDR)".
type Rate string

// BitsPerSecond returns the number in it.
func (r Rate) BitsPerSecond() (float64, bool) {
	number, _, found := strings.Cut(string(r), " Gb/sec")
	gigabits, err := strconv.ParseFloat(number, 64)
	return gigabits * 1e9, found && err == nil
}

func (f FS) portDir(device string, port uint32) pseudofs.Dir {
	return f.deviceDir(device).Sub("ports/" + pseudofs.Name(port))
}

// PortNumbers lists a device's ports without querying any.
func (f FS) PortNumbers(device string) ([]uint32, error) {
	numbers, err := f.deviceDir(device).Sub("ports").Numbers()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return numbers, err
}

// Port reads one port. Each attribute is a query to the device; one that fails is absent.
func (f FS) Port(device string, number uint32) Port {
	dir := f.portDir(device, number)
	port := Port{
		Number:    number,
		State:     numbered[ib.PortState](dir, "state"),
		PhysState: numbered[ib.PhysState](dir, "phys_state"),
		LinkLayer: ib.LinkLayer(dir.TextOrEmpty("link_layer")),
		Rate:      Rate(dir.TextOrEmpty("rate")),
	}
	if port.LinkLayer != ib.LinkEthernet {
		port.LID = opt.If(dir.Uint("lid"))
		port.SMLID = opt.If(dir.Uint("sm_lid"))
		port.LMC = opt.If(dir.Uint("lid_mask_count"))
		port.Capabilities = opt.If(dir.Uint("cap_mask"))
	}
	return port
}

// GIDType is the protocol that a GID is for, as the kernel words it.
type GIDType string

// The GID types. InfiniBand and iWARP ports also give the first.
const (
	GIDRoCEv1 GIDType = "IB/RoCE v1"
	GIDRoCEv2 GIDType = "RoCE v2"
)

// GID is a filled entry of a GID table.
type GID struct {
	Index uint32 `json:"index"`
	// Addr has 128 bits; Unmap gives the IPv4 address of a GID made from one.
	Addr   netip.Addr `json:"gid"`
	Type   GIDType    `json:"type,omitempty"`
	Netdev string     `json:"netdev,omitempty"`
}

// Table is a port's GID or P_Key table.
type Table[T GID | PKey] struct {
	// Size counts the empty entries too.
	Size    int `json:"size"`
	Entries []T `json:"entries"`
	// Unreadable holds the indexes of which it is not known whether they are filled.
	Unreadable []uint32 `json:"unreadable,omitempty"`
}

func readTable[T GID | PKey](dir pseudofs.Dir, alive func(), read func(index uint32) (entry T, filled bool, err error)) (*Table[T], error) {
	indexes, err := dir.Numbers()
	if err != nil {
		return nil, err
	}
	if len(indexes) == 0 {
		return nil, fmt.Errorf("%s is empty: %w", dir.Path(), fs.ErrNotExist)
	}
	table := &Table[T]{Size: int(indexes[len(indexes)-1]) + 1, Entries: []T{}}
	for _, index := range indexes {
		alive()
		if entry, filled, err := read(index); err != nil {
			table.Unreadable = append(table.Unreadable, index)
		} else if filled {
			table.Entries = append(table.Entries, entry)
		}
	}
	return table, nil
}

// GIDs reads a port's GID table, and calls alive for each entry. The error is fs.ErrNotExist if the tree has none.
func (f FS) GIDs(device string, port uint32, alive func()) (*Table[GID], error) {
	dir := f.portDir(device, port)
	return readTable(dir.Sub("gids"), alive, func(index uint32) (GID, bool, error) { return readGID(dir, index) })
}

// FilledGIDs reads a port's GID table only as far as it is asked for: rxe's has 1024 entries, with a few at the start filled.
func (f FS) FilledGIDs(device string, port uint32) iter.Seq[GID] {
	dir := f.portDir(device, port)
	return func(yield func(GID) bool) {
		for index := uint32(0); ; index++ {
			gid, filled, err := readGID(dir, index)
			if pastTheEnd := err != nil && !dir.Has("gids/"+pseudofs.Name(index)); pastTheEnd || filled && !yield(gid) {
				return
			}
		}
	}
}

func readGID(port pseudofs.Dir, index uint32) (gid GID, filled bool, err error) {
	name := pseudofs.Name(index)
	text, err := port.Text("gids/" + name)
	if err != nil {
		return GID{}, false, err
	}
	addr, err := netip.ParseAddr(text)
	if err != nil || isEmptyGID(addr) {
		return GID{}, false, err
	}
	return GID{
		Index:  index,
		Addr:   addr,
		Type:   GIDType(port.TextOrEmpty("gid_attrs/types/" + name)),
		Netdev: port.TextOrEmpty("gid_attrs/ndevs/" + name),
	}, true, nil
}

// isEmptyGID knows that InfiniBand ports show the default subnet prefix in entries without a GUID.
func isEmptyGID(addr netip.Addr) bool {
	return addr.IsUnspecified() || addr.As16() == [16]byte{0xfe, 0x80}
}

// PKey is a filled entry of a P_Key table.
type PKey struct {
	Index uint32 `json:"index"`
	Key   uint16 `json:"pkey"`
}

// FullMember tells full from limited membership. Two limited members cannot talk.
func (k PKey) FullMember() bool { return k.Key&0x8000 != 0 }

// PKeys reads a port's P_Key table, and calls alive for each entry. The error is fs.ErrNotExist if it has none, as on iWARP.
func (f FS) PKeys(device string, port uint32, alive func()) (*Table[PKey], error) {
	dir := f.portDir(device, port).Sub("pkeys")
	return readTable(dir, alive, func(index uint32) (PKey, bool, error) {
		key, err := dir.Uint(pseudofs.Name(index))
		return PKey{Index: index, Key: uint16(key)}, key&0x7fff != 0, err
	})
}
