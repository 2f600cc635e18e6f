package devlink

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// The value types of a formatted message are the kernel's own NLA_* numbers.
const (
	valueString = 10
	valueBinary = 11
)

// messageText writes a formatted message, a flat run of openings, names, values and closings, as an indented outline.
type messageText struct {
	out []byte
	// open holds the kinds of the nests that are open.
	open      []uint16
	valueType uint8
}

func (t *messageText) add(d *netlink.AttributeDecoder) {
	switch d.Type() {
	case unix.DEVLINK_ATTR_FMSG_OBJ_NEST_START, unix.DEVLINK_ATTR_FMSG_PAIR_NEST_START, unix.DEVLINK_ATTR_FMSG_ARR_NEST_START:
		if d.Type() == unix.DEVLINK_ATTR_FMSG_OBJ_NEST_START && t.inArray() {
			t.newLine("-")
		}
		t.open = append(t.open, d.Type())
	case unix.DEVLINK_ATTR_FMSG_NEST_END:
		t.open = t.open[:max(0, len(t.open)-1)]
	case unix.DEVLINK_ATTR_FMSG_OBJ_NAME:
		t.newLine(d.String() + ":")
	case unix.DEVLINK_ATTR_FMSG_OBJ_VALUE_TYPE:
		t.valueType = d.Uint8()
	case unix.DEVLINK_ATTR_FMSG_OBJ_VALUE_DATA:
		t.out = append(append(t.out, ' '), formatValue(t.valueType, d.Bytes())...)
	}
}

func (t *messageText) inArray() bool {
	return len(t.open) > 0 && t.open[len(t.open)-1] == unix.DEVLINK_ATTR_FMSG_ARR_NEST_START
}

func (t *messageText) newLine(text string) {
	const deepest = 40
	if len(t.out) > 0 {
		t.out = append(t.out, '\n')
	}
	t.out = append(t.out, strings.Repeat(" ", min(deepest, max(0, len(t.open)-2)))+text...)
}

func formatValue(valueType uint8, data []byte) string {
	switch {
	case valueType == valueString:
		return unix.ByteSliceToString(data)
	case valueType == valueBinary:
	case len(data) == 1:
		return strconv.Itoa(int(data[0]))
	case len(data) == 4:
		return strconv.FormatUint(uint64(binary.NativeEndian.Uint32(data)), 10)
	case len(data) == 8:
		return strconv.FormatUint(binary.NativeEndian.Uint64(data), 10)
	}
	return hex.EncodeToString(data)
}
