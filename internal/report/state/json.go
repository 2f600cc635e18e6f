// Package state renders a snapshot: objects, devices, ports, counters, a dump's summary and the difference of two.
package state

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
)

// Format is how a command was asked to print.
type Format struct {
	JSON bool
	// Pretty indents JSON of iproute2's shape, which is otherwise one line, as iproute2's is.
	Pretty  bool
	Details int
}

// record is a JSON object under construction. It keeps its keys in order, and leaves out what is absent.
type record []byte

func (r *record) key(name string) {
	if len(*r) > 0 {
		*r = append(*r, ',')
	}
	*r = append(appendString(*r, name), ':')
}

func appendString(b []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(s)
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), s...), '"')
}

func (r *record) number(name string, n uint64) {
	r.key(name)
	*r = strconv.AppendUint(*r, n, 10)
}

func (r *record) text(name, s string) {
	if s != "" {
		r.key(name)
		*r = appendString(*r, s)
	}
}

func (r *record) value(name string, v query.Value) {
	switch v.Form {
	case query.Decimal:
		r.number(name, v.Number)
	case query.Hex:
		r.text(name, strconv.FormatUint(v.Number, 16))
	case query.Text:
		r.text(name, v.Text)
	case query.Switch:
		put(r, name, opt.Of(v.Number != 0))
	}
}

func (r record) MarshalJSON() ([]byte, error) { return append(append([]byte{'{'}, r...), '}'), nil }

// put adds a value of a type that always encodes.
func put[T any](r *record, name string, v opt.Value[T]) {
	if encoded, err := json.Marshal(v.V); v.OK && err == nil {
		r.key(name)
		*r = append(*r, encoded...)
	}
}

func (r *record) device(d *snapshot.Device) {
	if index, ok := d.Index.Get(); ok {
		r.number("ifindex", uint64(index))
	}
	r.text("ifname", d.Name)
}

// writeRecords prints an array of count records, one at a time.
func writeRecords(w io.Writer, format Format, count int, fill func(i int, r *record)) error {
	out := bufio.NewWriterSize(w, 64<<10)
	var r record
	var indented bytes.Buffer
	out.WriteByte('[')
	for i := range count {
		if i > 0 {
			out.WriteByte(',')
		}
		r = r[:0]
		fill(i, &r)
		if !format.Pretty {
			out.WriteByte('{')
			out.Write(r)
			out.WriteByte('}')
			continue
		}
		whole, _ := r.MarshalJSON()
		indented.Reset()
		if err := json.Indent(&indented, whole, "  ", "  "); err != nil {
			return err
		}
		out.WriteString("\n  " + indented.String())
	}
	if format.Pretty && count > 0 {
		out.WriteByte('\n')
	}
	out.WriteString("]\n")
	return out.Flush()
}

// unbracket writes an IPv6 address and port as iproute2 does: "2001:db8::1:7471".
func unbracket(address string) string {
	if !strings.HasPrefix(address, "[") {
		return address
	}
	return strings.Replace(address[1:], "]", "", 1)
}
