package event

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"rdmascope/internal/ib"
)

type notation uint8

const (
	decimal notation = iota
	signed
	hexadecimal
	symbolic
)

var fieldInfos = [numberFields]struct {
	name     string
	notation notation
}{
	CMID: {"cm_id", decimal}, LocalID: {"local_id", decimal}, RemoteID: {"remote_id", decimal},
	DeviceIndex: {"device_index", decimal}, Port: {"port", decimal}, QPNum: {"qp", decimal}, CQID: {"cq_id", decimal},
	CMEvent: {"cm_event", symbolic}, Status: {"status", signed}, Result: {"result", signed}, State: {"state", symbolic},
	LAPState: {"lap_state", symbolic}, Reason: {"reason", symbolic}, Class: {"class", symbolic},
	Method: {"method", symbolic}, Attribute: {"attribute", symbolic}, AttributeModifier: {"modifier", hexadecimal},
	MADStatus: {"mad_status", symbolic}, TID: {"tid", hexadecimal}, RequestTID: {"request_tid", hexadecimal},
	WCStatus: {"wc_status", symbolic}, VendorError: {"vendor_error", hexadecimal}, RetriesLeft: {"retries_left", signed},
	MaxRetries: {"max_retries", signed}, Retry: {"retry", signed}, TimeoutJiffies: {"timeout_jiffies", decimal},
	TimeoutMillis: {"timeout_ms", decimal}, Length: {"length", decimal}, DLID: {"dlid", decimal}, SLID: {"slid", decimal},
	LID: {"lid", decimal}, SL: {"sl", decimal}, PKey: {"pkey", hexadecimal}, PKeyIndex: {"pkey_index", decimal},
	RemoteQP: {"remote_qp", decimal}, QKey: {"qkey", hexadecimal}, PathBits: {"path_bits", decimal}, GRH: {"grh", decimal},
	GIDIndex: {"gid_index", decimal}, HopLimit: {"hop_limit", decimal}, TrafficClass: {"traffic_class", decimal},
	FlowLabel: {"flow_label", hexadecimal}, Agent: {"agent", hexadecimal}, AgentID: {"agent_id", decimal},
	HighTID: {"high_tid", hexadecimal}, BaseVersion: {"base_version", decimal}, ClassVersion: {"class_version", decimal},
	ClassSpecific: {"class_specific", hexadecimal}, HopPointer: {"hop_pointer", decimal}, HopCount: {"hop_count", decimal},
	MKey: {"mkey", hexadecimal}, RouteSLID: {"dr_slid", hexadecimal}, RouteDLID: {"dr_dlid", hexadecimal},
	TOS: {"tos", decimal}, PDID: {"pd_id", decimal}, SendDepth: {"send_wr", decimal}, ReceiveDepth: {"recv_wr", decimal},
	DelayJiffies: {"delay_jiffies", decimal}, Count: {"count", decimal},
	QPType: {"qp_type", symbolic}, QPState: {"qp_state", symbolic}, AttributeMask: {"mask", hexadecimal},
	AddressType: {"address_type", decimal}, PathMTU: {"path_mtu", decimal}, AckTimeout: {"ack_timeout", decimal},
	RetryCount: {"retry_count", decimal}, RNRRetry: {"rnr_retry", decimal}, RNRTimer: {"rnr_timer", decimal},
	ResponderResources: {"responder_resources", decimal}, InitiatorDepth: {"initiator_depth", decimal},
	ParentPID: {"parent_pid", decimal}, ChildPID: {"child_pid", decimal},
}

// Value is one field of an event, ready to print.
type Value struct {
	Name, Text string
	IsNumber   bool // Text is a decimal number
}

// Values lists every field that the event has, with codes given by name.
func (e *Event) Values() []Value {
	var values []Value
	add := func(present bool, name string, text func() string) {
		if present {
			values = append(values, Value{Name: name, Text: text()})
		}
	}
	if e.Packet != nil {
		values = e.Packet.values()
	}
	add(e.Src.IsValid(), "src", e.Src.String)
	add(e.Dst.IsValid(), "dst", e.Dst.String)
	add(e.Device != "", "device", func() string { return e.Device })
	for f := range numberFields {
		if e.Has(f) {
			values = append(values, e.value(f))
		}
	}
	add(e.GID.IsValid(), "gid", e.GID.String)
	add(e.Path != nil, "path", func() string { return e.Route(e.Path) })
	add(e.ReturnPath != nil, "return_path", func() string { return e.Route(e.ReturnPath) })
	add(e.Text != "", "text", func() string { return e.Text })
	return values
}

// Route writes a directed route as the InfiniBand tools take it, such as "0,1,7".
func (e *Event) Route(path []byte) string {
	ports := []string{"0"}
	for hop := 1; hop <= int(e.Int(HopCount)) && hop < len(path); hop++ {
		ports = append(ports, strconv.Itoa(int(path[hop])))
	}
	return strings.Join(ports, ",")
}

func (e *Event) value(f Field) Value {
	info, n := fieldInfos[f], e.Uint(f)
	switch info.notation {
	case decimal:
		return Value{info.name, strconv.FormatUint(n, 10), true}
	case signed:
		return Value{info.name, strconv.Itoa(int(int32(n))), true}
	case hexadecimal:
		return Value{info.name, "0x" + strconv.FormatUint(n, 16), false}
	}
	return Value{info.name, e.symbol(f, n), false}
}

func (e *Event) symbol(f Field, n uint64) string {
	class := ib.MADClass(e.Uint(Class))
	switch f {
	case CMEvent:
		return ib.CMEvent(n).String()
	case State:
		return ib.CMState(n).String()
	case LAPState:
		return ib.LAPState(n).String()
	case Reason:
		return ib.RejectReason(n).Symbol()
	case WCStatus:
		return ib.WCStatus(n).String()
	case QPType:
		return ib.QPType(n).String()
	case QPState:
		return ib.QPState(n).String()
	case Class:
		return ib.MADClass(n).String()
	case Method:
		return class.MethodName(ib.MADMethod(n))
	case Attribute:
		return class.AttributeName(uint16(n))
	}
	return fmt.Sprintf("0x%04x (%s)", n, class.StatusMeaning(uint16(n)))
}

// Seconds writes a source's time as the kernel's traces do.
func Seconds(t time.Duration) string {
	if t == NoTime {
		return "-"
	}
	return fmt.Sprintf("%d.%06d", t/time.Second, (t % time.Second).Abs().Microseconds())
}

func (t Task) String() string {
	switch {
	case t.PID == Unknown:
		return "-"
	case t.Name == "":
		return "pid " + strconv.Itoa(int(t.PID))
	}
	return t.Name + "-" + strconv.Itoa(int(t.PID))
}

// String is the event on one line. It holds text from outside: pass it through text.Printable.
// LineParser reads it back.
func (e *Event) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%12s %-22s %s", Seconds(e.Time), e.Task, e.Label())
	for _, v := range e.Values() {
		b.WriteByte(' ')
		if v.Name != "text" {
			b.WriteString(v.Name + "=")
		}
		b.WriteString(v.Text)
	}
	return b.String()
}

// Clock is Seconds for a time since boot, and the time of day in UTC for one since 1970, as in a capture.
func Clock(t time.Duration) string {
	const longestUptime = 20 * 365 * 24 * time.Hour
	if t < longestUptime {
		return Seconds(t)
	}
	return time.Unix(0, int64(t)).UTC().Format("15:04:05.000000")
}
