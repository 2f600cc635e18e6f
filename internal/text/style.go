package text

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Colour is an SGR parameter.
type Colour string

// The colours in use.
const (
	Plain  Colour = ""
	Bold   Colour = "1"
	Dim    Colour = "2"
	Red    Colour = "1;31"
	Green  Colour = "32"
	Yellow Colour = "33"
	Cyan   Colour = "36"
)

// Style colours text where that is wanted. The zero value never does.
type Style struct{ coloured bool }

// StyleFor colours only on a terminal, and honours NO_COLOR.
func StyleFor(w io.Writer) Style {
	return Style{coloured: IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Paint returns text in colour c.
func (s Style) Paint(c Colour, text string) string {
	if !s.coloured || c == Plain {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}
