package top

import (
	"strings"

	"rdmascope/internal/text"
)

// line is one line of the screen.
type line []cell

func coloured(colour text.Colour, content string) line { return line{{text: content, colour: colour}} }

// wrap breaks text between words where it can, and keeps its indent.
func wrap(paragraph string, room int) (lines []string) {
	body := strings.TrimLeft(paragraph, " ")
	indent := paragraph[:len(paragraph)-len(body)]
	for room = max(room-len(indent), 2); ; {
		fits, rest := text.Split(body, room)
		if at := strings.LastIndex(fits, " "); rest != "" && at > 0 {
			fits, rest = body[:at], body[at+1:]
		}
		lines, body = append(lines, indent+fits), rest
		if rest == "" {
			return lines
		}
	}
}

func (l line) plain() string {
	var text strings.Builder
	for _, c := range l {
		text.WriteString(c.text)
	}
	return text.String()
}

// paint gives the line, cut to fit.
func (l line) paint(style text.Style, room int) string {
	var out strings.Builder
	for _, c := range l {
		c.text = text.Cut(c.text, room)
		switch {
		case c.text == "":
		case c.colour == inverse:
			out.WriteString("\x1b[7m" + c.text + "\x1b[0m")
		default:
			out.WriteString(style.Paint(c.colour, c.text))
		}
		room -= text.Width(c.text)
	}
	return out.String()
}

// sparkline draws the newest values against the largest of them. Anything above zero rises above the floor.
func sparkline(values []float64, length int) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	values = values[max(0, len(values)-length):]
	peak := 0.0
	for _, v := range values {
		peak = max(peak, v)
	}
	drawn := []rune(strings.Repeat(" ", length-len(values)))
	for _, v := range values {
		level := 0
		if v > 0 {
			level = 1 + int(v/peak*float64(len(bars)-2)+0.5)
		}
		drawn = append(drawn, bars[level])
	}
	return string(drawn)
}
