package tracetext

import (
	"bytes"
	"strings"
	"sync"

	"rdmascope/internal/event"
)

// The kernel's print formats with the spaces taken out, so that it does not matter where a line was wrapped.
// Each item is the text before a value, the kind of value, and its field. A "?" marks what some kernels lack.

type valueKind uint8

const (
	literal valueKind = iota // no value follows
	decimal
	hexadecimal
	swappedLID
	address
	symbol
	word
	hexBytes
)

type item struct {
	key      []byte
	kind     valueKind
	field    event.Field
	optional bool
}

func at(key string, kind valueKind, field event.Field) item {
	key, optional := strings.CutPrefix(key, "?")
	return item{[]byte(key), kind, field, optional}
}

func dec(key string, field event.Field) item { return at(key, decimal, field) }
func hex(key string, field event.Field) item { return at(key+"0x", hexadecimal, field) }

func join(parts ...[]item) (all []item) {
	for _, part := range parts {
		all = append(all, part...)
	}
	return all
}

var printedFormats = sync.OnceValue(func() [event.Layouts][]item {
	cm := []item{dec("id=", event.CMID), at("src=", address, event.Src), at("dst=", address, event.Dst), dec("?tos=", event.TOS)}
	port := []item{dec("", event.DeviceIndex), dec(":", event.Port)}
	header := []item{
		hex("?base_ver", event.BaseVersion), hex("class", event.Class), hex("?class_ver", event.ClassVersion),
		hex("method", event.Method), hex("status", event.MADStatus),
	}
	wholeHeader := join(header, []item{
		hex("?class_specific", event.ClassSpecific), hex("tid", event.TID), hex("attr_id", event.Attribute),
		hex("attr_mod", event.AttributeModifier),
	})
	route := []item{
		dec("hop_ptr", event.HopPointer), dec("hop_cnt", event.HopCount), hex("mkey", event.MKey),
		hex("dr_slid", event.RouteSLID), hex("dr_dlid", event.RouteDLID), at("initial_path", hexBytes, event.Path),
		at("?return_path", hexBytes, event.ReturnPath),
	}
	return [event.Layouts][]item{
		event.LayoutCM: join(cm, []item{
			dec("?pd.id=", event.PDID), dec("?send_wr=", event.SendDepth), dec("?recv_wr=", event.ReceiveDepth),
			dec("?qp_num=", event.QPNum), dec("?rc=", event.Result),
		}),
		event.LayoutCMAttach: join(cm, []item{at("device=", word, event.Device)}),
		event.LayoutCMEvent:  join(cm, []item{dec("(", event.CMEvent), dec("/", event.Status), at(")", literal, 0)}),
		event.LayoutCMDone:   join(cm, []item{at("", symbol, event.CMEvent), dec("consumerreturns", event.Result)}),
		event.LayoutICM: {
			dec("local_id=", event.LocalID), dec("?remote_id=", event.RemoteID), at("?state=", symbol, event.State),
			at("?lap_state=", symbol, event.LAPState), at("?reason=", symbol, event.Reason),
		},
		event.LayoutICMRemote:  {dec("remote_id=", event.RemoteID)},
		event.LayoutICMSendErr: {at("state=", symbol, event.State), at("completionstatus=", symbol, event.WCStatus)},
		event.LayoutMADSend: join(port, []item{
			dec("QP", event.QPNum), at("?agent", hexadecimal, event.Agent), hex("wrtid", event.RequestTID),
			dec(";", event.RetriesLeft), dec("/", event.MaxRetries), dec("retries(", event.Retry),
			dec("timeout", event.TimeoutJiffies), dec("length", event.Length),
		}, wholeHeader, []item{
			at("dlid0x", swappedLID, event.DLID), dec("sl", event.SL), hex("?pkey", event.PKey), hex("rpqn", event.RemoteQP),
			hex("?rqpkey", event.QKey),
		}),
		// Only a space parts the tid from the retries, so squeeze turns that space into ";".
		event.LayoutMADSendDone: join(port, []item{
			dec("QP", event.QPNum), dec("SENDWCStatus", event.WCStatus), at("?agent", hexadecimal, event.Agent),
			hex("wrtid", event.RequestTID), dec(";", event.RetriesLeft), dec("/", event.MaxRetries), dec("retries(", event.Retry),
			dec("timeout", event.TimeoutJiffies), dec("length", event.Length),
		}, header),
		event.LayoutMADReceive: join(port, []item{
			dec("QP", event.QPNum), dec("RECVWCStatus", event.WCStatus), dec("length", event.Length),
		}, wholeHeader, []item{
			hex("slid", event.SLID), dec("?srcQP", event.RemoteQP), dec("?sl", event.SL), hex("?pkey", event.PKey),
		}),
		event.LayoutMADAgent: join(port, []item{
			hex("hi_tid", event.HighTID), hex("class", event.Class), hex("class_ver", event.ClassVersion),
		}),
		event.LayoutRoute: route, event.LayoutRouteOPA: route,
		event.LayoutUMAD: join(port, []item{
			hex("id", event.AgentID), hex("status", event.Status), dec("ms", event.TimeoutMillis), dec("ret", event.MaxRetries),
			dec("len", event.Length), dec("QP", event.RemoteQP), hex("qkey", event.QKey), hex("lid", event.LID), dec("sl", event.SL),
			hex("path_bits", event.PathBits), hex("grh", event.GRH), dec("gidi", event.GIDIndex), dec("hop_lim", event.HopLimit),
			dec("traf_cl", event.TrafficClass), at("gid", word, event.GID), hex("flow", event.FlowLabel),
			dec("pkeyi", event.PKeyIndex),
		}, wholeHeader),
		event.LayoutRPC: {
			at("peer=[", word, event.DstHost), dec("]:", event.DstPort), dec("?rc=", event.Result),
			dec("?connectionstatus=", event.Status), dec("?delay=", event.DelayJiffies),
		},
		event.LayoutCompletion: {
			dec("?cq.id=", event.CQID), dec("(", event.WCStatus), hex("/", event.VendorError), at(")", literal, 0),
		},
	}
})

// parsePrinted fills e from squeezed text, and counts the fields found. It is 0 if a needed one is missing.
func parsePrinted(e *event.Event, text []byte) (found int) {
	items := printedFormats()[e.Kind.Layout()]
	for i, it := range items {
		start := find(text, items[i:])
		if start < 0 {
			if it.optional {
				continue
			}
			return 0
		}
		text = text[start+len(it.key):]
		value := text
		if it.kind != decimal && it.kind != literal { // these could run on into the next key
			value = text[:nextKey(text, items[i+1:])]
		}
		used, ok := store(e, it, value)
		switch text = text[used:]; {
		case ok:
			found += min(1, used)
		case !it.optional && it.field != event.DstPort:
			return 0
		}
	}
	return found
}

// find locates the first item's key. An optional one must come before the next that is needed.
func find(text []byte, items []item) int {
	start := bytes.Index(text, items[0].key)
	if start <= 0 || !items[0].optional {
		return start
	}
	for _, later := range items[1:] {
		if !later.optional && len(later.key) > 0 {
			if bytes.Contains(text[:start], later.key) {
				return -1
			}
			break
		}
	}
	return start
}

// nextKey is where the nearest of the coming keys starts.
func nextKey(text []byte, items []item) int {
	end := len(text)
	for _, it := range items {
		if start := bytes.Index(text[:min(len(text), end+len(it.key))], it.key); start >= 0 && len(it.key) > 0 {
			end = min(end, start)
		}
		if !it.optional && len(it.key) > 0 {
			break
		}
	}
	return end
}
