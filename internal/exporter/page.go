package exporter

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"rdmascope/internal/opt"
	"rdmascope/internal/text"
)

type metricType string

const (
	counter   metricType = "counter"
	gauge     metricType = "gauge"
	histogram metricType = "histogram"
)

// family is a metric, without its series.
type family struct {
	name   string
	kind   metricType
	labels string // separated by spaces
	help   string
}

// page builds Prometheus's text format, version 0.0.4, in which the series of a family must stand together.
type page struct {
	order []*family
	lines map[*family]*[]byte
}

// maxLabelLength is above every name that the kernel allows a device or a unit.
const maxLabelLength = 256

// add appends a series. The values are those of the family's labels, in order.
func (p *page) add(f *family, value float64, values ...string) {
	p.addLine(f, "", f.labels, value, values)
}

// addKnown leaves out a value that could not be read.
func addKnown[T ~uint8 | ~uint64](p *page, f *family, value opt.Value[T], values ...string) {
	if value.OK {
		p.add(f, float64(value.V), values...)
	}
}

func (p *page) addLine(f *family, suffix, labels string, value float64, values []string) {
	lines := p.lines[f]
	if lines == nil {
		lines = new([]byte)
		if p.lines == nil {
			p.lines = map[*family]*[]byte{}
		}
		p.order, p.lines[f] = append(p.order, f), lines
	}
	line := append(append(*lines, f.name...), suffix...)
	separator := byte('{')
	for _, text := range values {
		var label string
		label, labels, _ = strings.Cut(labels, " ")
		line = append(append(append(line, separator), label...), `="`...)
		line, separator = append(appendEscaped(line, labelValue(text)), '"'), ','
	}
	if len(values) > 0 {
		line = append(line, '}')
	}
	*lines = append(strconv.AppendFloat(append(line, ' '), value, 'f', -1, 64), '\n')
}

// labelValue makes text from outside valid UTF-8 without control characters. Doing so twice changes nothing.
func labelValue(value string) string {
	value = text.Printable(value)
	if len(value) <= maxLabelLength {
		return value
	}
	end := maxLabelLength
	for !utf8.RuneStart(value[end]) {
		end--
	}
	return value[:end]
}

func appendEscaped(line []byte, text string) []byte {
	for i := range len(text) {
		if text[i] == '\\' || text[i] == '"' {
			line = append(line, '\\')
		}
		line = append(line, text[i])
	}
	return line
}

func (p *page) appendTo(text []byte) []byte {
	for _, f := range p.order {
		text = append(text, "# HELP "+f.name+" "+f.help+"\n# TYPE "+f.name+" "+string(f.kind)+"\n"...)
		text = append(text, *p.lines[f]...)
	}
	return text
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
