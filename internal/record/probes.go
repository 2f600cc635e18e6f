package record

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
	"rdmascope/internal/linux/nldev"
	"rdmascope/internal/linux/tracefs"
	"rdmascope/internal/snapshot"
)

// Probes says what to learn of QPs through kprobe events. No tracepoint and no netlink attribute has their settings.
type Probes uint8

// The choices.
const (
	NoProbes Probes = iota
	// QPChanges gives events of the kinds QPModify, QPModified and QPDestroy.
	QPChanges
	// QPQueries gives QPQuery and QPQueried for each QP that is listed over netlink, which asks the driver for all the
	// settings and then passes on only a few.
	QPQueries
)

// ErrNoTimers is the ProbeError of a host without an InfiniBand or RoCE device.
var ErrNoTimers = errors.New("there is no InfiniBand or RoCE device, and iWARP leaves its timers to TCP")

const (
	// callsAtOnce is how many threads can be inside a probed function. A job starts all its ranks together.
	callsAtOnce = "512"
	// connectedOnly leaves out the SMI, GSI and UD types.
	connectedOnly = "qp_type > 1 && qp_type != 4"
	// surveyDeadline is ample for one firmware command.
	surveyDeadline = 3 * time.Second
)

// prober defines one recording's kprobe events, in a group of their own.
type prober struct {
	fs       tracefs.FS
	instance *tracefs.Instance
	group    string
}

func (p prober) name(name string) tracefs.EventName { return tracefs.EventName(p.group + ":" + name) }

func (p prober) onCall(name, probe string) error {
	return p.fs.DefineProbe("p:" + p.group + "/" + name + " " + probe)
}

func (p prober) onReturn(name, probe string) error {
	return p.fs.DefineProbe("r" + callsAtOnce + ":" + p.group + "/" + name + " " + probe)
}

// define gives the events to record.
func (p prober) define(probes Probes) ([]Selection, error) {
	if strconv.IntSize != 64 {
		return nil, errors.New("QPs are probed only by a 64-bit rdmascope")
	}
	layout, err := p.survey()
	if err != nil {
		return nil, err
	}
	if probes == QPQueries {
		return p.defineQueries(layout)
	}
	return p.defineChanges(layout)
}

func (p prober) defineChanges(layout qpLayout) ([]Selection, error) {
	call, result, destroy := event.QPModify.String(), event.QPModified.String(), event.QPDestroy.String()
	// The kernel's consumers call the first function, and processes reach the second.
	for _, function := range []string{"ib_modify_qp", "ib_modify_qp_with_udata"} {
		if err := p.onCall(call, function+layout.identity()+" mask=$arg3:u32"+layout.attr.settings(0, "$arg2")); err != nil {
			return nil, err
		}
		if err := p.onReturn(result, function+" rc=$retval:s32"); err != nil {
			return nil, err
		}
	}
	selections := []Selection{{Name: p.name(result)}, {Name: p.name(destroy), Filter: connectedOnly}, {Name: p.name(call), Filter: connectedOnly}}
	return selections, p.onCall(destroy, "ib_destroy_qp_user"+layout.identity())
}

func (p prober) defineQueries(layout qpLayout) ([]Selection, error) {
	if layout.answer < 0 {
		return nil, errors.New("this kernel keeps a QP's settings where rdmascope cannot find them")
	}
	call, result := event.QPQuery.String(), event.QPQueried.String()
	if err := p.onCall(call, "ib_query_qp"+layout.identity()+" wanted=$arg3:u32"); err != nil {
		return nil, err
	}
	// Older kernels forget a function's arguments by its return, so the answer is read from the caller's stack frame.
	// That is right only for netlink, which is also the caller that asks for no attribute by name.
	selections := []Selection{{Name: p.name(result)}, {Name: p.name(call), Filter: connectedOnly + " && wanted == 0"}}
	return selections, p.onReturn(result, "ib_query_qp rc=$retval:s32"+layout.attr.settings(layout.answer, "$stack"))
}

// identity fetches the names of the QP that is the first argument.
func (l qpLayout) identity() string {
	return fmt.Sprintf(" device=+%d(+0($arg1)):string qp_num=+%d($arg1):u32 qp_type=+%d($arg1):u32", l.deviceName, l.number, l.number+typeAfterNumber)
}

// settings fetches a struct ib_qp_attr that starts so many bytes from base.
func (l attrLayout) settings(start int, base string) string {
	var b strings.Builder
	for _, f := range []struct {
		name   string
		offset int
		kind   string
	}{
		{"qp_state", attrState, "u32"}, {"port", l.port, l.portType}, {"path_mtu", attrPathMTU, "u32"}, {"dest_qp", attrRemoteQP, "u32"},
		{"ah_flags", l.addressFlags, "u8"}, {"ah_type", l.addressType, "u32"}, {"dlid", l.dlid, "u16"},
		{"sgid_index", attrGIDIndex, "u8"}, {"dgid", attrGID, "u8[16]"},
		{"max_rd_atomic", l.initiatorDepth, "u8"}, {"max_dest_rd_atomic", l.initiatorDepth + 1, "u8"}, {"min_rnr_timer", l.initiatorDepth + 2, "u8"},
		{"timeout", l.ackTimeout, "u8"}, {"retry_cnt", l.ackTimeout + 1, "u8"}, {"rnr_retry", l.ackTimeout + 2, "u8"},
	} {
		fmt.Fprintf(&b, " %s=+%d(%s):%s", f.name, start+f.offset, base, f.kind)
	}
	return b.String()
}

// survey asks netlink about a QP 1, and looks at what the kernel handles meanwhile. None of it stays in the trace.
func (p prober) survey() (qpLayout, error) {
	conn, err := nldev.Dial()
	if err != nil {
		return qpLayout{}, err
	}
	defer conn.Close()
	devices, err := conn.Devices()
	if err != nil {
		return qpLayout{}, err
	}
	var candidates []nldev.Device
	for _, device := range devices {
		if device.Protocol != ib.ProtocolIWARP {
			candidates = append(candidates, device)
		}
	}
	if candidates == nil {
		return qpLayout{}, ErrNoTimers
	}
	if err := p.onCall("survey_call", surveyCall); err != nil {
		return qpLayout{}, err
	}
	if err := p.onReturn("survey_return", surveyReturn); err != nil {
		return qpLayout{}, err
	}
	if err := p.instance.Enable(tracefs.EventName(p.group)); err != nil {
		return qpLayout{}, err
	}
	known, asked := askForLandmark(conn, candidates)
	stopped := p.instance.Disable(tracefs.EventName(p.group))
	text, err := p.instance.TakeText()
	if err := errors.Join(asked, stopped, err); err != nil {
		return qpLayout{}, err
	}
	return findLayout(text, known)
}

func askForLandmark(conn *nldev.Conn, devices []nldev.Device) (landmark, error) {
	ctx, cancel := context.WithTimeout(context.Background(), surveyDeadline)
	defer cancel()
	for _, device := range devices {
		for _, port := range device.Ports() {
			qps, _ := conn.Objects(ctx, device, snapshot.KindQP, nldev.Query{Port: port, IDs: []uint32{1}}) // another port may do
			if len(qps) > 0 && qps[0].QP != nil && qps[0].QP.Type == ib.QPTypeGSI {
				return landmark{device.Name, port}, nil
			}
		}
	}
	return landmark{}, errors.New("no port shows its QP 1, from which rdmascope learns how this kernel lays out a QP")
}
