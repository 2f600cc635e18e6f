package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strconv"
	"strings"
)

// qpLayout says where this kernel keeps what the probes read. The places in struct ib_qp and ib_device move with the
// kernel's version and options, and not every kernel has BTF, so they are found by looking at a QP that is known.
type qpLayout struct {
	number     int // in struct ib_qp
	deviceName int // in struct ib_device
	attr       attrLayout
	// answer is where netlink's struct ib_qp_attr lies above the stack pointer when ib_query_qp returns; -1 if not found.
	answer int
}

// typeAfterNumber is the distance from qp_num to qp_type in struct ib_qp.
const typeAfterNumber = 12

// attrLayout is the part of struct ib_qp_attr that moved when port numbers grew from 8 to 32 bits.
type attrLayout struct {
	addressFlags, addressType, dlid  int
	initiatorDepth, port, ackTimeout int
	portType                         string
}

var (
	widePorts   = attrLayout{addressFlags: 104, addressType: 108, dlid: 112, initiatorDepth: 182, port: 188, ackTimeout: 192, portType: "u32"}
	narrowPorts = attrLayout{addressFlags: 99, addressType: 100, dlid: 104, initiatorDepth: 166, port: 169, ackTimeout: 170, portType: "u8"}
)

// The places in struct ib_qp_attr that have never moved.
const (
	attrState, attrPathMTU, attrRemoteQP = 0, 8, 28
	attrGID, attrGIDIndex                = 72, 92
	attrSize                             = 216
)

// landmark is a port's QP 1, of type GSI, which every InfiniBand and RoCE port has.
type landmark struct {
	device string
	port   uint32
}

// deviceWindow is where in struct ib_device the search for its name starts, within its table of operations.
const deviceWindow = 512

// The probes that show the memory around a query. An array holds at most 64 values.
const (
	surveyCall = "ib_query_qp qp=$arg1:x64 attr=$arg2:x64 in_qp=+0($arg1):x64[64] " +
		"in_device=+512(+0($arg1)):x64[64] in_device2=+1024(+0($arg1)):x64[64] in_device3=+1536(+0($arg1)):x64[64]"
	surveyReturn = "ib_query_qp stack=$stack:x64 in_stack=+0($stack):x64[64] in_stack2=+512($stack):x64[64]"
)

// survey is the values of the two probes for one call. The arrays that continue each other are joined.
type survey map[string][]byte

func (s survey) add(line string) {
	for word := range strings.FieldsSeq(line) {
		name, list, _ := strings.Cut(word, "=")
		name = strings.TrimRight(name, "23")
		for digits := range strings.SplitSeq(strings.Trim(list, "{}"), ",") {
			if n, err := strconv.ParseUint(digits, 0, 64); err == nil {
				s[name] = binary.NativeEndian.AppendUint64(s[name], n)
			}
		}
	}
}

// findLayout reads the text of the survey probes. Other programs' queries may be in it too.
func findLayout(trace string, known landmark) (qpLayout, error) {
	calls := map[string]survey{} // by thread
	for line := range strings.Lines(trace) {
		task, _, _ := strings.Cut(line, " [")
		thread := task[strings.LastIndex(task, "-")+1:] // the kernel may learn its name only after the call
		if strings.Contains(line, " in_qp=") {
			calls[thread] = survey{}
			calls[thread].add(line)
		} else if s := calls[thread]; s != nil && strings.Contains(line, " in_stack=") {
			delete(calls, thread)
			s.add(line)
			if layout, ok := s.layout(known); ok {
				return layout, nil
			}
		}
	}
	return qpLayout{}, errors.New("this kernel lays out its QPs in a way that rdmascope does not know")
}

func (s survey) layout(known landmark) (layout qpLayout, ok bool) {
	const pointer = 8
	layout.number = findNumber(s["in_qp"], s["qp"])
	name := bytes.Index(s["in_device"], append([]byte(known.device), 0))
	if layout.number < 0 || name < 0 || name%pointer != 0 || len(s["attr"]) != pointer || len(s["stack"]) != pointer {
		return layout, false
	}
	layout.deviceName, layout.attr, layout.answer = deviceWindow+name, widePorts, -1
	stack, distance := s["in_stack"], binary.NativeEndian.Uint64(s["attr"])-binary.NativeEndian.Uint64(s["stack"])
	if len(stack) < attrSize || distance > uint64(len(stack)-attrSize) {
		return layout, true
	}
	switch attr := stack[distance:]; known.port {
	case binary.NativeEndian.Uint32(attr[widePorts.port:]):
	case uint32(attr[narrowPorts.port]):
		layout.attr = narrowPorts
	}
	layout.answer = int(distance)
	return layout, true
}

// findNumber looks for QP 1's number and type. They follow real_qp, which points at the QP itself, and a few pointers more.
func findNumber(qp, address []byte) int {
	const pointer, mostPointers, gsi = 8, 12, 1
	self := bytes.Index(qp, address)
	if self < 0 || len(address) != pointer {
		return -1
	}
	for at := self + pointer; at <= self+mostPointers*pointer && at+typeAfterNumber+4 <= len(qp); at += pointer {
		if binary.NativeEndian.Uint32(qp[at:]) == 1 && binary.NativeEndian.Uint32(qp[at+typeAfterNumber:]) == gsi {
			return at
		}
	}
	return -1
}
