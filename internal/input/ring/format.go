// Package ring decodes and encodes the pages of the kernel's trace ring buffer, as tracefs and trace.dat hold them.
package ring

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxOffset is far beyond the largest record, and keeps sums of offsets from overflowing.
const maxOffset = 1 << 24

// format is an event's format file.
type format struct {
	name   string
	id     uint16
	fields []formatField
}

type formatField struct {
	name         string
	offset, size int
	signed       bool
	array        bool
	text         bool // of char
	dynamic      bool // __data_loc: holds the offset and length of the value
	relative     bool // __rel_loc: the same, counted from the end of this field
}

// formatName reads only the first line, so that events of no interest cost nothing.
func formatName(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimSpace(strings.TrimPrefix(line, "name:"))
}

// parseFormat reads the text that f_show in kernel/trace/trace_events.c prints.
func parseFormat(text string) (format, error) {
	f := format{name: formatName(text)}
	hasID := false
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if id, ok := strings.CutPrefix(line, "ID:"); ok {
			n, err := strconv.ParseUint(strings.TrimSpace(id), 10, 16)
			f.id, hasID = uint16(n), err == nil
		}
		if declaration, ok := strings.CutPrefix(line, "field:"); ok {
			field, err := parseField(declaration)
			if err != nil {
				return f, fmt.Errorf("format of %s: %w", f.name, err)
			}
			f.fields = append(f.fields, field)
		}
	}
	if !hasID {
		return f, fmt.Errorf("format of %s: no ID", f.name)
	}
	return f, nil
}

func parseField(line string) (formatField, error) {
	declaration, rest, _ := strings.Cut(line, ";")
	f := formatField{
		dynamic:  strings.Contains(declaration, "_loc "),
		relative: strings.Contains(declaration, "__rel_loc "),
		array:    strings.Contains(declaration, "["),
		text:     strings.Contains(declaration, "char") && !strings.Contains(declaration, "unsigned"),
		offset:   -1, size: -1,
	}
	if strings.HasSuffix(declaration, "]") {
		declaration = declaration[:max(0, strings.LastIndexByte(declaration, '['))]
	}
	f.name = declaration[strings.LastIndexAny(declaration, " *")+1:]
	for part := range strings.SplitSeq(rest, ";") {
		key, value, _ := strings.Cut(strings.TrimSpace(part), ":")
		n, err := strconv.Atoi(value)
		if err != nil || n > maxOffset {
			continue
		}
		switch key {
		case "offset":
			f.offset = n
		case "size":
			f.size = n
		case "signed":
			f.signed = n != 0
		}
	}
	if f.offset < 0 || f.size < 0 {
		return f, errors.New("field " + f.name + " has no offset or size")
	}
	return f, nil
}
