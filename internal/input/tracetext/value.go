package tracetext

import (
	"bytes"
	hexcode "encoding/hex"
	"math/bits"
	"net/netip"
	"strconv"
	"strings"
	"sync"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
)

// store reads one printed value from the start of text.
func store(e *event.Event, it item, text []byte) (used int, ok bool) {
	var n uint64
	switch it.kind {
	case literal:
		return 0, true
	case address:
		return storeAddress(e, it.field, text)
	case word:
		if it.field == event.GID {
			e.GID, _ = netip.ParseAddr(string(text)) // perf cannot print one
		} else {
			e.SetBytes(it.field, text)
		}
		return len(text), len(text) > 0 || it.field != event.Device
	case hexBytes:
		path, _ := hexcode.AppendDecode(nil, text) // what precedes an error is still right
		e.SetBytes(it.field, path)
		return 2 * len(path), len(path) > 0
	case symbol:
		n, used = symbolAt(it.field, text)
	case decimal:
		n, used = numberAt(text, 10)
	default:
		n, used = numberAt(text, 16)
	}
	if it.kind == swappedLID && n > 0xffff { // the kernel swaps a LID that is in host order already
		n = uint64(bits.ReverseBytes32(uint32(n)))
	}
	switch {
	case used == 0:
	case it.field == event.DstPort:
		e.SetBytes(it.field, text[:used])
	default:
		e.Set(it.field, n)
	}
	// A name that is newer than our tables leaves its field absent, and the event is still accepted.
	return used, used > 0 || it.kind == symbol && !it.optional
}

// numberAt reads the digits at the start of text, after a minus sign or "0x" if there is one.
func numberAt(text []byte, base uint64) (n uint64, used int) {
	start := 0
	if len(text) > 2 && text[0] == '0' && text[1] == 'x' {
		start, base = 2, 16
	} else if len(text) > 1 && text[0] == '-' {
		start = 1
	}
	for used = start; used < len(text); used++ {
		digit := uint64(text[used] - '0')
		if letter := text[used] - 'a'; base == 16 && letter < 6 {
			digit = uint64(letter) + 10
		} else if digit > 9 {
			break
		}
		high, low := bits.Mul64(n, base)
		n = low + digit
		if high != 0 || n < low {
			return 0, 0
		}
	}
	switch {
	case used == start:
		return 0, 0
	case start == 1:
		return -n, used
	}
	return n, used
}

var symbols = sync.OnceValue(func() map[event.Field]map[string]uint64 {
	const highestCode = 40
	all := map[event.Field]map[string]uint64{}
	for field, name := range map[event.Field]func(uint64) string{
		event.CMEvent:  func(n uint64) string { return ib.CMEvent(n).String() },
		event.State:    func(n uint64) string { return ib.CMState(n).String() },
		event.LAPState: func(n uint64) string { return ib.LAPState(n).String() },
		event.Reason:   func(n uint64) string { return ib.RejectReason(n).Symbol() },
		event.WCStatus: func(n uint64) string { return ib.WCStatus(n).String() },
	} {
		all[field] = map[string]uint64{}
		for n := range uint64(highestCode) {
			all[field][name(n)] = n
		}
	}
	return all
})

// symbolAt reads a name in capitals, or the number that stands for one that the kernel could not name.
func symbolAt(field event.Field, text []byte) (n uint64, used int) {
	for used < len(text) && (text[used] >= 'A' && text[used] <= 'Z' || text[used] == '_') {
		used++
	}
	if used == 0 {
		return numberAt(text, 10)
	}
	if n, ok := symbols()[field][string(text[:used])]; ok {
		return n, used
	}
	return 0, 0
}

// storeAddress takes an address with its port, or what the kernel and the tools print for none.
func storeAddress(e *event.Event, field event.Field, text []byte) (used int, ok bool) {
	var parsed netip.AddrPort
	switch {
	case bytes.HasPrefix(text, []byte("(e")): // (einval)
		return bytes.IndexByte(text, ')') + 1, true
	case len(text) == 0 || text[0] != '[' && !isDigit(text[0]):
		return 0, true
	default:
		hostEnd := max(0, bytes.IndexByte(text, ']'))
		colon := bytes.IndexByte(text[hostEnd:], ':')
		port, digits := numberAt(text[hostEnd+colon+1:], 10)
		host, err := netip.ParseAddr(string(bytes.Trim(text[:hostEnd+max(0, colon)], "[]")))
		if colon < 0 || digits == 0 || port > 0xffff || err != nil {
			return 0, false
		}
		parsed, used = netip.AddrPortFrom(host.WithZone(""), uint16(port)), hostEnd+colon+1+digits
	}
	if field == event.Src {
		e.Src = parsed
	} else {
		e.Dst = parsed
	}
	return used, true
}

// parseRaw reads the name=value pairs that the tools print for "[FAILED TO PARSE]", from squeezed text.
// The numbers are as a little-endian host read them. It counts the fields found, or is 0 if a needed one is missing.
func parseRaw(e *event.Event, text []byte) (found int) {
	layout := e.Kind.Layout()
	names := layout.RawFields()
	var current event.RawField
	known, addresses := false, 0
	for more := true; more; {
		var value, rest []byte
		value, rest, more = bytes.Cut(text, []byte("="))
		var next event.RawField
		nextKnown := false
		if more {
			value, next, nextKnown = cutName(value, names)
		}
		if known && storeRaw(e, current, value) {
			found += min(1, len(value))
			if current.Field == event.Src || current.Field == event.Dst {
				addresses++
			}
		}
		text, current, known = rest, next, nextKnown
	}
	for _, field := range layout.Needs() {
		if !e.Has(field) {
			return 0
		}
	}
	if e.Kind.IsRDMACM() && addresses < 2 || e.Kind == event.QPModify && !e.Has(event.AttributeMask) {
		return 0
	}
	e.DropUnset()
	return found
}

// cutName takes the longest known name off the end of text.
func cutName(text []byte, names map[string]event.RawField) (before []byte, raw event.RawField, known bool) {
	start := len(text)
	for start > 0 && isWord(text[start-1]) && !isDigit(text[start-1]) {
		start--
	}
	for ; start < len(text); start++ {
		if raw, known = names[string(text[start:])]; known && (start == 0 || text[start-1] != '_') {
			return text[:start], raw, true
		}
	}
	return text, raw, false
}

func storeRaw(e *event.Event, raw event.RawField, text []byte) bool {
	if raw.Field.IsNumber() {
		n, used := numberAt(text, 10)
		if used > 0 {
			e.SetRawNumber(raw, n, true)
		}
		return used > 0
	}
	if list, ok := bytes.CutPrefix(text, []byte("{")); ok { // a kprobe event's array
		return storeArray(e, raw.Field, list, "}", 10)
	}
	list, isArray := bytes.CutPrefix(text, []byte("ARRAY["))
	if !isArray {
		// An address of all zeros prints as an empty string.
		isAddress := raw.Field == event.Src || raw.Field == event.Dst
		if raw.Field == event.Device || raw.Field == event.DstHost || raw.Field == event.DstPort {
			e.SetBytes(raw.Field, bytes.Trim(text, `"`))
		}
		return !isAddress || len(text) == 0
	}
	return storeArray(e, raw.Field, list, "]", 16)
}

func storeArray(e *event.Event, field event.Field, list []byte, closer string, base int) bool {
	list, _, closed := bytes.Cut(list, []byte(closer))
	var value []byte
	for digits := range strings.SplitSeq(string(list), ",") {
		n, err := strconv.ParseUint(digits, base, 8)
		if err != nil || !closed {
			return false
		}
		value = append(value, byte(n))
	}
	e.SetBytes(field, value)
	return true
}
