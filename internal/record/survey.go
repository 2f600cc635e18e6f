package record

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"strconv"
	"strings"
	"time"

	"rdmascope/internal/ib"
	"rdmascope/internal/linux/nldev"
	"rdmascope/internal/linux/tracefs"
	"rdmascope/internal/snapshot"
)

// surveyDeadline is ample for one firmware command.
const surveyDeadline = 3 * time.Second

// gsiQP is a port's QP 1, as netlink gave it. Every InfiniBand and RoCE port has one.
type gsiQP struct {
	device string
	port   uint32
	state  ib.QPState
}

// survey is what probes on ib_query_qp saw while netlink was asked about a QP 1.
type survey struct {
	qp gsiQP
	// calls can include other programs' queries.
	calls []call
}

// The arguments of the survey's probes that give addresses, and those that show the memory there. An array holds at
// most 64 values, so one with a 2 or a 3 after its name continues another.
const (
	callAddresses = " qp=$arg1:x64 attr=$arg2:x64"
	callMemory    = " in_qp=+0($arg1):x64[64] in_device=+512(+0($arg1)):x64[64]" +
		" in_device2=+1024(+0($arg1)):x64[64] in_device3=+1536(+0($arg1)):x64[64]"
	returnAddresses = " stack=$stack:x64"
	returnMemory    = " in_stack=+0($stack):x64[64] in_stack2=+512($stack):x64[64]"

	// deviceWindow is where in struct ib_device in_device starts, which is within its table of operations.
	deviceWindow = 512
	pointerSize  = 8
)

// survey queries a QP 1 under probes with these arguments besides the addresses. None of it stays in the trace.
func (p prober) survey(conn *nldev.Conn, devices []nldev.Device, atCall, atReturn string) (survey, error) {
	if err := p.onCall("survey_call", "ib_query_qp"+callAddresses+atCall); err != nil {
		return survey{}, err
	}
	if err := p.onReturn("survey_return", "ib_query_qp"+returnAddresses+atReturn); err != nil {
		return survey{}, err
	}
	if err := p.instance.Enable(tracefs.EventName(p.group)); err != nil {
		return survey{}, err
	}
	qp, queryErr := queryGSI(conn, devices)
	disableErr := p.instance.Disable(tracefs.EventName(p.group))
	text, err := p.instance.TakeText()
	return survey{qp, parseCalls(text)}, errors.Join(queryErr, disableErr, err)
}

func queryGSI(conn *nldev.Conn, devices []nldev.Device) (gsiQP, error) {
	ctx, cancel := context.WithTimeout(context.Background(), surveyDeadline)
	defer cancel()
	for _, device := range devices {
		// Older kernels list only the first port's QP 1, and without its port, so it comes only when no port is named.
		for _, port := range append(device.Ports(), 0) {
			qps, _ := conn.Objects(ctx, device, snapshot.KindQP, nldev.Query{Port: port, IDs: []uint32{1}}) // another port may do
			if len(qps) > 0 && qps[0].QP != nil && qps[0].QP.Type == ib.QPTypeGSI {
				return gsiQP{device.Name, max(port, 1), qps[0].QP.State}, nil
			}
		}
	}
	return gsiQP{}, errors.New("no port shows its QP 1, from which rdmascope learns where this kernel keeps a QP's settings")
}

// call holds the values of the two probes for one call, by name. A number takes 8 bytes.
type call map[string][]byte

// parseCalls pairs each return with its thread's innermost call, because a driver may query a second QP to answer for
// the first.
func parseCalls(trace string) (calls []call) {
	open := map[string][]call{}
	for line := range strings.Lines(trace) {
		task, _, _ := strings.Cut(line, " [")
		thread := task[strings.LastIndex(task, "-")+1:] // the kernel may learn its name only after the call
		if _, values, ok := strings.Cut(line, " survey_call: "); ok {
			c := call{}
			c.add(values)
			open[thread] = append(open[thread], c)
		} else if _, values, ok := strings.Cut(line, " survey_return: "); ok && len(open[thread]) > 0 {
			last := len(open[thread]) - 1
			open[thread][last].add(values)
			calls = append(calls, open[thread][last])
			open[thread] = open[thread][:last]
		}
	}
	return calls
}

func (c call) add(values string) {
	for word := range strings.FieldsSeq(values) {
		name, list, _ := strings.Cut(word, "=")
		if text, quoted := strings.CutPrefix(list, `"`); quoted {
			c[name] = []byte(strings.TrimSuffix(text, `"`))
			continue
		}
		name = strings.TrimRight(name, "23")
		for digits := range strings.SplitSeq(strings.Trim(list, "{}"), ",") {
			if n, err := strconv.ParseUint(digits, 0, 64); err == nil {
				c[name] = binary.NativeEndian.AppendUint64(c[name], n)
			}
		}
	}
}

func (c call) number(name string) (uint64, bool) {
	if len(c[name]) != pointerSize {
		return 0, false
	}
	return binary.NativeEndian.Uint64(c[name]), true
}

// attrOnStack is how far above the stack pointer the call's struct ib_qp_attr lies when it returns. It is false if
// that is too far for the caller's own frame.
func (c call) attrOnStack() (int, bool) {
	const largestFrame = 4096
	attr, hasAttr := c.number("attr")
	stack, hasStack := c.number("stack")
	return int(attr - stack), hasAttr && hasStack && attr-stack < largestFrame
}

// attrOnStack takes a survey whose calls have the fields of qpLayout.identity.
func (s survey) attrOnStack() (int, error) {
	for _, c := range s.calls {
		number, _ := c.number("qp_num")
		qpType, _ := c.number("qp_type")
		distance, ok := c.attrOnStack()
		if ok && string(c["device"]) == s.qp.device && number == 1 && qpType == uint64(ib.QPTypeGSI) {
			return distance, nil
		}
	}
	return 0, errUnknownLayout
}

// layout takes a survey whose calls show memory, and searches that for what is known of the QP.
func (s survey) layout() (layout qpLayout, attrOnStack int, err error) {
	for _, c := range s.calls {
		number, hasNumber := findNumber(c["in_qp"], c["qp"])
		name := bytes.Index(c["in_device"], append([]byte(s.qp.device), 0))
		distance, onStack := c.attrOnStack()
		if !hasNumber || name < 0 || name%pointerSize != 0 || !onStack || distance > len(c["in_stack"]) {
			continue
		}
		if attr, ok := recogniseAttr(c["in_stack"][distance:], s.qp); ok {
			return qpLayout{number: number, qpType: number + typeAfterNumber, deviceName: deviceWindow + name, attr: attr}, distance, nil
		}
	}
	return qpLayout{}, 0, errUnknownLayout
}

// typeAfterNumber is the distance from qp_num to qp_type in struct ib_qp.
const typeAfterNumber = 12

// findNumber looks for QP 1's number and type. They follow real_qp, which points at the QP itself, and a few pointers more.
func findNumber(qp, address []byte) (offset int, ok bool) {
	const mostPointers = 12
	self := bytes.Index(qp, address)
	if self < 0 || len(address) != pointerSize {
		return 0, false
	}
	for at := self + pointerSize; at <= self+mostPointers*pointerSize; at += pointerSize {
		if (place{at, 4}).holds(qp, 1) && (place{at + typeAfterNumber, 4}).holds(qp, uint32(ib.QPTypeGSI)) {
			return at, true
		}
	}
	return 0, false
}

// recogniseAttr picks the known layout in which memory has the QP's state and port.
func recogniseAttr(memory []byte, qp gsiQP) (attrLayout, bool) {
	// The narrow layout goes first. Its port lies within the wide one's alternate path, which is zero for QP 1,
	// whereas the wide layout's port lies beyond the end of the narrow one, where anything can be.
	narrow, wide := knownAttrLayouts()
	for _, layout := range []attrLayout{narrow, wide} {
		if qp.port != 0 && layout[attrState].holds(memory, uint32(qp.state)) && layout[attrPort].holds(memory, qp.port) {
			return layout, true
		}
	}
	return attrLayout{}, false
}

// holds reports whether memory has a value at a place of 1 or 4 bytes.
func (p place) holds(memory []byte, value uint32) bool {
	switch {
	case p.offset+p.size > len(memory):
		return false
	case p.size == 1:
		return uint32(memory[p.offset]) == value
	}
	return binary.NativeEndian.Uint32(memory[p.offset:]) == value
}
