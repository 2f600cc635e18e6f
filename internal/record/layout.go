package record

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"rdmascope/internal/linux/kerneltypes"
)

// qpLayout says where this kernel keeps what the probes read. The offsets move with its version and its options.
type qpLayout struct {
	device, number, qpType int // in struct ib_qp
	deviceName             int // in struct ib_device
	attr                   attrLayout
}

// place is where a member is in its structure, in bytes.
type place struct{ offset, size int }

// attrLayout has the place of each of attrFields.
type attrLayout [len(attrFields)]place

// attrFields are what the probes read of struct ib_qp_attr. A kernel without BTF must have one of the two layouts
// given here, which differ in whether port numbers have 8 bits or 32.
var attrFields = [...]struct {
	// name is the event's field, and member the kernel's.
	name, member string
	narrow, wide place
}{
	attrState: {"qp_state", "qp_state", place{0, 4}, place{0, 4}},
	attrPort:  {"port", "port_num", place{169, 1}, place{188, 4}},
	{"path_mtu", "path_mtu", place{8, 4}, place{8, 4}},
	{"dest_qp", "dest_qp_num", place{28, 4}, place{28, 4}},
	{"ah_flags", "ah_attr.ah_flags", place{99, 1}, place{104, 1}},
	{"ah_type", "ah_attr.type", place{100, 4}, place{108, 4}},
	{"dlid", "ah_attr.ib.dlid", place{104, 2}, place{112, 2}},
	{"sgid_index", "ah_attr.grh.sgid_index", place{92, 1}, place{92, 1}},
	{"dgid", "ah_attr.grh.dgid", place{72, 16}, place{72, 16}},
	{"max_rd_atomic", "max_rd_atomic", place{166, 1}, place{182, 1}},
	{"max_dest_rd_atomic", "max_dest_rd_atomic", place{167, 1}, place{183, 1}},
	{"min_rnr_timer", "min_rnr_timer", place{168, 1}, place{184, 1}},
	{"timeout", "timeout", place{170, 1}, place{192, 1}},
	{"retry_cnt", "retry_cnt", place{171, 1}, place{193, 1}},
	{"rnr_retry", "rnr_retry", place{172, 1}, place{194, 1}},
}

// The indexes of the fields by which a layout is recognised.
const attrState, attrPort = 0, 1

func knownAttrLayouts() (narrow, wide attrLayout) {
	for i, f := range attrFields {
		narrow[i], wide[i] = f.narrow, f.wide
	}
	return narrow, wide
}

var errUnknownLayout = errors.New("this kernel lays out its QPs in a way that rdmascope does not know")

// layoutFromBTF fails with kerneltypes.ErrNoBTF on a kernel that does not describe its RDMA core.
func layoutFromBTF() (qpLayout, error) {
	arguments, err := kerneltypes.Arguments("ib_core", "ib_query_qp")
	if err != nil {
		return qpLayout{}, err
	}
	return layoutOf(arguments)
}

// layoutOf takes the types of ib_query_qp's arguments, which start with the QP and its attributes.
func layoutOf(arguments []btf.Type) (qpLayout, error) {
	if len(arguments) < 2 {
		return qpLayout{}, errUnknownLayout
	}
	var problem error
	member := func(pointer btf.Type, path string, sizes ...int) kerneltypes.Member {
		m, err := kerneltypes.MemberOf(pointer, path)
		if err == nil && sizes != nil && !slices.Contains(sizes, m.Size) {
			err = fmt.Errorf("%s has %d bytes", path, m.Size)
		}
		if problem == nil {
			problem = err
		}
		return m
	}
	qp, attr := arguments[0], arguments[1]
	device := member(qp, "device")
	layout := qpLayout{
		device: device.Offset, number: member(qp, "qp_num", 4).Offset, qpType: member(qp, "qp_type", 4).Offset,
		deviceName: member(device.Type, "name", deviceNameSize).Offset,
	}
	for i, f := range attrFields {
		m := member(attr, f.member, f.narrow.size, f.wide.size)
		layout.attr[i] = place{m.Offset, m.Size}
	}
	if problem != nil {
		return qpLayout{}, fmt.Errorf("%w: %w", errUnknownLayout, problem)
	}
	return layout, nil
}

// deviceNameSize is IB_DEVICE_NAME_MAX.
const deviceNameSize = 64

// identity gives the probe arguments that fetch the device, number and type of the QP that is a call's first argument.
func (l qpLayout) identity() string {
	return fmt.Sprintf(" device=+%d(+%d($arg1)):string qp_num=+%d($arg1):u32 qp_type=+%d($arg1):u32", l.deviceName, l.device, l.number, l.qpType)
}

// settings gives the probe arguments that fetch a struct ib_qp_attr, which lies start bytes after base.
func (l attrLayout) settings(start int, base string) string {
	var b strings.Builder
	for i, p := range l {
		kind := fmt.Sprintf("u%d", 8*p.size)
		if p.size > 8 {
			kind = fmt.Sprintf("u8[%d]", p.size)
		}
		fmt.Fprintf(&b, " %s=+%d(%s):%s", attrFields[i].name, start+p.offset, base, kind)
	}
	return b.String()
}
