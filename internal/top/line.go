package top

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"rdmascope/internal/text"
)

// line is one line of the screen.
type line []cell

func say(colour text.Colour, content string) line { return line{{text: content, colour: colour}} }

func runeWidth(r rune) int {
	switch {
	case r < 0x300:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me):
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func widthOf(text string) (n int) {
	for _, r := range text {
		n += runeWidth(r)
	}
	return n
}

// split gives as much of text as fits, and the rest.
func split(text string, room int) (fits, rest string) {
	for i, r := range text {
		if room -= runeWidth(r); room < 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// cut shortens text to fit, and shows that it did.
func cut(text string, room int) string {
	if fits, rest := split(text, room); rest == "" || room < 1 {
		return fits
	}
	fits, _ := split(text, room-1)
	return fits + "…"
}

// wrap breaks text between words where it can, and keeps its indent.
func wrap(text string, room int) (lines []string) {
	body := strings.TrimLeft(text, " ")
	indent := text[:len(text)-len(body)]
	for room = max(room-len(indent), 2); ; {
		fits, rest := split(body, room)
		if at := strings.LastIndex(fits, " "); rest != "" && at > 0 {
			fits, rest = body[:at], body[at+1:]
		}
		if lines, body = append(lines, indent+fits), rest; rest == "" {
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
		switch c.text = cut(c.text, room); {
		case c.text == "":
		case c.colour == inverse:
			out.WriteString("\x1b[7m" + c.text + "\x1b[0m")
		default:
			out.WriteString(style.Paint(c.colour, c.text))
		}
		room -= widthOf(c.text)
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
