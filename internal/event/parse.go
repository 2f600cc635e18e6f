package event

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"rdmascope/internal/ib"
)

// ErrNotEvent is LineParser's error for a line that Event.String did not write.
var ErrNotEvent = errors.New("the line is not an event")

// LineParser reads back the lines that Event.String writes. A line has neither the CPU nor the process of a thread, and
// gives times to the microsecond. The zero value is ready for use.
type LineParser struct {
	// codes holds, for each symbolic field that has been met, its codes by name.
	codes  map[symbolTable]map[string]uint64
	packet Packet
	body   CMBody
}

// symbolTable identifies a set of names. Those of methods and attributes depend on the class.
type symbolTable struct {
	field Field
	class uint64
}

// Parse fills e from a line without leading spaces. It is quick to return ErrNotEvent for the lines of other texts.
// Any other error means that the line names an event and lacks its fields.
func (p *LineParser) Parse(e *Event, line []byte) error {
	at, rest, ok := cutTime(line)
	if !ok {
		return ErrNotEvent
	}
	if loss, ok := parseLoss(rest); ok {
		e.Reset(Lost)
		e.Time = at
		if !loss.AtLeast {
			e.Set(Count, uint64(loss.Events))
		}
		return nil
	}
	task, label, fields, ok := cutTask(string(rest))
	if !ok {
		return ErrNotEvent
	}
	kind, _ := kindOfLabel(label)
	e.Reset(kind)
	e.Time, e.Task = at, task
	switch {
	case kind == Marker:
		e.Text = fields
		return nil
	case kind == MADPacket || kind == DataPacket:
		p.packet, p.body = Packet{}, CMBody{}
		e.Packet = &p.packet
	case kind != Lost && kind.Layout() == LayoutNone:
		e.Name, e.Text = label, fields
		return nil
	}
	return p.parseFields(e, fields)
}

// cutTime takes what Seconds writes, and the spaces after it.
func cutTime(line []byte) (at time.Duration, rest []byte, ok bool) {
	if len(line) < 2 || line[0] != '-' && (line[0] < '0' || line[0] > '9') {
		return 0, nil, false
	}
	word, rest, _ := bytes.Cut(line, []byte(" "))
	if string(word) == "-" {
		return NoTime, bytes.TrimSpace(rest), true
	}
	const decimals = 6
	if dot := len(word) - decimals - 1; dot < 1 || word[dot] != '.' {
		return 0, nil, false
	}
	whole, fraction, _ := strings.Cut(string(word), ".")
	micros, err := strconv.ParseInt(whole+fraction, 10, 54) // more would overflow as nanoseconds
	return time.Duration(micros) * time.Microsecond, bytes.TrimSpace(rest), err == nil
}

// parseLoss reads what Loss.String writes.
func parseLoss(text []byte) (loss Loss, ok bool) {
	if !bytes.HasSuffix(text, []byte(" lost")) {
		return loss, false
	}
	counted, atLeast := strings.CutPrefix(string(text), "at least ")
	count, _, _ := strings.Cut(counted, " ")
	loss.AtLeast = atLeast
	loss.Events, _ = strconv.ParseInt(count, 10, 64) // the comparison fails for anything else
	return loss, loss.String() == string(text)
}

// cutTask splits a line at the event's name. A thread's name may hold spaces, and is at most 15 bytes before escaping.
func cutTask(text string) (task Task, label, fields string, ok bool) {
	const longestTask = 4*15 + len("-4194304")
	for end := range min(len(text), longestTask+1) {
		if text[end] != ' ' || end == 0 || text[end-1] == ' ' {
			continue
		}
		label, fields, _ = strings.Cut(strings.TrimLeft(text[end:], " "), " ")
		if _, known := kindOfLabel(label); known {
			if task, ok = parseTask(text[:end]); ok {
				return task, label, fields, true
			}
		}
	}
	return task, "", "", false
}

func kindOfLabel(label string) (Kind, bool) {
	for _, kind := range [...]Kind{Lost, MADPacket, DataPacket} {
		if label == kind.String() {
			return kind, true
		}
	}
	kind, ok := KindOf([]byte(label))
	return kind, ok && !strings.HasSuffix(label, ":")
}

func parseTask(text string) (Task, bool) {
	task := Task{PID: Unknown, TGID: Unknown}
	if text == "-" {
		return task, true
	}
	number, unnamed := strings.CutPrefix(text, "pid ")
	if dash := strings.LastIndexByte(text, '-'); dash > 0 {
		task.Name, number = text[:dash], text[dash+1:]
	} else if !unnamed {
		return task, false
	}
	pid, err := strconv.ParseUint(number, 10, 31)
	task.PID = int32(pid)
	return task, err == nil
}

var fieldsByName = sync.OnceValue(func() map[string]Field {
	byName := map[string]Field{"src": Src, "dst": Dst, "device": Device, "gid": GID, "path": Path, "return_path": ReturnPath}
	for f := range numberFields {
		byName[fieldInfos[f].name] = f
	}
	return byName
})

// StartsWithField reports whether a text starts with the name of a field and "=", as the rest of a wrapped line does.
func StartsWithField(text []byte) bool {
	name, _, found := bytes.Cut(text, []byte("="))
	_, known := fieldsByName()[string(name)]
	return found && known
}

// cutValue takes the first name=value pair. A value runs to the next name, since a symbol may hold spaces.
func cutValue(text string) (name, value, rest string) {
	name, value, _ = strings.Cut(text, "=")
	if name == "private_data" { // any text, up to the field that always follows it
		if end := strings.LastIndex(value, " "+fieldInfos[QPNum].name+"="); end >= 0 {
			return name, value[:end], value[end+1:]
		}
	}
	beforeNext, _, more := strings.Cut(value, "=")
	if end := strings.LastIndexByte(beforeNext, ' '); more && end >= 0 {
		return name, value[:end], value[end+1:]
	}
	return name, value, ""
}

func (p *LineParser) parseFields(e *Event, text string) error {
	for text != "" {
		var name, value string
		name, value, text = cutValue(text)
		var err error
		// A packet's own values come first, and some have the names of fields.
		if e.Packet != nil && e.present == [2]uint64{} && isPacketValue(name) {
			err = p.setPacketValue(name, value)
		} else if f, known := fieldsByName()[name]; known {
			err = p.setField(e, f, value)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	for _, f := range e.Kind.Layout().Needs() {
		if !e.Has(f) {
			return fmt.Errorf("%s is missing", fieldInfos[f].name)
		}
	}
	if e.Packet != nil {
		return p.finishPacket(e)
	}
	return nil
}

func (p *LineParser) setField(e *Event, f Field, value string) (err error) {
	switch f {
	case Src:
		e.Src, err = netip.ParseAddrPort(value)
	case Dst:
		e.Dst, err = netip.ParseAddrPort(value)
	case Device:
		e.Device = strings.Clone(value)
	case GID:
		e.GID, err = netip.ParseAddr(value)
	case Path:
		e.Path, err = parseRoute(value)
	case ReturnPath:
		e.ReturnPath, err = parseRoute(value)
	default:
		var n uint64
		n, err = p.parseNumber(e, f, value)
		e.Set(f, n)
	}
	return err
}

func parseRoute(text string) (path []byte, err error) {
	for port := range strings.SplitSeq(text, ",") {
		n, err := strconv.ParseUint(port, 10, 8)
		if err != nil {
			return nil, err
		}
		path = append(path, byte(n))
	}
	return path, nil
}

func (p *LineParser) parseNumber(e *Event, f Field, text string) (uint64, error) {
	switch notation := fieldInfos[f].notation; {
	case notation == signed:
		n, err := strconv.ParseInt(text, 10, 32)
		return uint64(n), err
	case notation == decimal:
		return strconv.ParseUint(text, 10, 64)
	case notation == hexadecimal || f == MADStatus:
		number, _, _ := strings.Cut(text, " ") // a status is followed by its meaning
		return strconv.ParseUint(number, 0, 64)
	}
	if n, ok := p.codesOf(e, f)[text]; ok {
		return n, nil
	}
	// A code without a name is written as a number, perhaps after a word.
	return strconv.ParseUint(text[strings.LastIndexAny(text, " -")+1:], 0, 32)
}

func (p *LineParser) codesOf(e *Event, f Field) map[string]uint64 {
	table := symbolTable{field: f}
	if f == Method || f == Attribute {
		table.class = uint64(ib.MADClass(e.Uint(Class)))
	}
	codes := p.codes[table]
	if codes == nil {
		const highestNamed = 0xff
		codes = map[string]uint64{}
		for n := uint64(highestNamed); n <= highestNamed; n-- { // downwards, so that the lowest code of a name wins
			codes[e.symbol(f, n)] = n
		}
		if p.codes == nil {
			p.codes = map[symbolTable]map[string]uint64{}
		}
		p.codes[table] = codes
	}
	return codes
}
