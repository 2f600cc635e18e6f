package ring

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdmascope/internal/event"
)

// Every record starts with struct trace_entry: a 2-byte format id, two bytes of flags and the pid.
const (
	pidOffset  = 4
	commonSize = 8
)

// maxFields is several times those of the kernel's largest event.
const maxFields = 256

// Decoder turns records into events, by the format files of the kernel that wrote them.
type Decoder struct {
	Geometry Geometry
	// TaskOf names a thread.
	TaskOf func(pid int32) event.Task
	// Unreadable counts the RDMA records that lacked what their kind needs.
	Unreadable int

	plans []*plan // by format id
	event event.Event
}

type plan struct {
	kind   event.Kind
	name   string
	fields []plannedField
}

type plannedField struct {
	formatField
	raw event.RawField
}

// AddFormat takes an event's format file. Records of events that are not about RDMA are passed over.
func (d *Decoder) AddFormat(text string) error {
	kind, wanted := event.KindOf([]byte(formatName(text)))
	if !wanted {
		return nil
	}
	f, err := parseFormat(text)
	if err != nil {
		return err
	}
	p := &plan{kind: kind, name: f.name}
	for _, field := range f.fields {
		raw, known := kind.Layout().RawFields()[field.name]
		if known || kind.Layout() == event.LayoutNone && !strings.HasPrefix(field.name, "common_") {
			p.fields = append(p.fields, plannedField{field, raw})
		}
	}
	if len(p.fields) > maxFields {
		return fmt.Errorf("format of %s: it has more fields than the limit of %d", f.name, maxFields)
	}
	if missing := int(f.id) + 1 - len(d.plans); missing > 0 {
		d.plans = append(d.plans, make([]*plan, missing)...)
	}
	d.plans[f.id] = p
	return nil
}

// Decode passes a record's event to sink, after a Lost event if the kernel dropped some before it.
func (d *Decoder) Decode(r *Record, sink event.Sink) {
	e := &d.event
	if r.Lost != 0 {
		e.Reset(event.Lost)
		e.Time, e.CPU = r.Time, int32(r.CPU)
		if r.Lost > 0 {
			e.Set(event.Count, uint64(r.Lost))
		}
		sink(e)
	}
	if len(r.Data) < commonSize {
		return
	}
	id := int(d.Geometry.number(r.Data[:2]))
	if id >= len(d.plans) || d.plans[id] == nil {
		return
	}
	p := d.plans[id]
	e.Reset(p.kind)
	e.Time, e.CPU, e.Task = r.Time, int32(r.CPU), d.TaskOf(d.Geometry.PIDOf(r))
	if p.kind.Layout() == event.LayoutNone {
		e.Name, e.Text = p.name, d.describe(p, r.Data)
	} else if !d.fill(p, r.Data) {
		d.Unreadable++
		return
	}
	sink(e)
}

func (d *Decoder) fill(p *plan, data []byte) bool {
	for i := range p.fields {
		f := &p.fields[i]
		value, ok := d.bytesOf(&f.formatField, data)
		switch {
		case !ok:
			return false
		case !f.raw.Field.IsNumber():
			d.event.SetBytes(f.raw.Field, value)
		case len(value) <= 8:
			d.event.SetRawNumber(f.raw, d.numberOf(&f.formatField, value), !d.Geometry.BigEndian)
		}
	}
	d.event.DropUnset()
	return !slices.ContainsFunc(p.kind.Layout().Needs(), func(f event.Field) bool { return !d.event.Has(f) })
}

func (d *Decoder) bytesOf(f *formatField, data []byte) ([]byte, bool) {
	start, end := f.offset, f.offset+f.size
	if f.size == 0 { // an array that takes the rest of the record
		end = max(start, len(data))
	}
	if f.dynamic && end <= len(data) {
		location := d.Geometry.number(data[start:end])
		start = int(location & 0xffff)
		if f.relative {
			start += end
		}
		end = start + int(location>>16&0xffff)
	}
	if end > len(data) {
		return nil, false
	}
	return data[start:end], true
}

func (d *Decoder) numberOf(f *formatField, value []byte) uint64 {
	n := d.Geometry.number(value)
	if unused := 64 - 8*len(value); f.signed {
		n = uint64(int64(n) << unused >> unused)
	}
	return n
}

// describe prints the fields of an event that has no layout here.
func (d *Decoder) describe(p *plan, data []byte) string {
	var parts []string
	for i := range p.fields {
		f := &p.fields[i].formatField
		value, ok := d.bytesOf(f, data)
		if !ok {
			continue
		}
		var text string
		switch address := event.Sockaddr(value); {
		case !f.array && len(value) <= 8 && f.signed:
			text = strconv.FormatInt(int64(d.numberOf(f, value)), 10)
		case !f.array && len(value) <= 8:
			text = strconv.FormatUint(d.numberOf(f, value), 10)
		case address.IsValid() && strings.HasSuffix(f.name, "addr"):
			text = address.String()
		case f.text || f.name == "addr":
			text = event.CString(value)
		default:
			text = hex.EncodeToString(value)
		}
		parts = append(parts, fmt.Sprintf("%s=%s", f.name, text))
	}
	return strings.Join(parts, " ")
}

// ParseTaskTable reads saved_cmdlines or saved_tgids: a pid and a value on each line.
func ParseTaskTable(text string, each func(pid int32, value string)) {
	for line := range strings.Lines(text) {
		first, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if pid, err := strconv.ParseInt(first, 10, 32); err == nil {
			each(int32(pid), value)
		}
	}
}
