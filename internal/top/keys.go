package top

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf8"
)

// key is a character, or the name of a key that has none.
type key string

const (
	keyUp        key = "up"
	keyDown      key = "down"
	keyLeft      key = "left"
	keyRight     key = "right"
	keyPageUp    key = "page-up"
	keyPageDown  key = "page-down"
	keyHome      key = "home"
	keyEnd       key = "end"
	keyBackTab   key = "back-tab"
	keyTab       key = "\t"
	keyEnter     key = "\r"
	keyEscape    key = "\x1b"
	keyBackspace key = "\x7f"
	keyInterrupt key = "\x03"
	keyClearLine key = "\x15"
	keySuspend   key = "\x1a"
	keyRedraw    key = "\x0c"
)

// decodeKeys splits what a terminal sent. It returns the start of a key whose end is yet to come.
func decodeKeys(input string) (keys []key, rest string) {
	sequences := map[string]key{
		"A": keyUp, "B": keyDown, "C": keyRight, "D": keyLeft, "H": keyHome, "F": keyEnd, "Z": keyBackTab,
		"1~": keyHome, "7~": keyHome, "4~": keyEnd, "8~": keyEnd, "5~": keyPageUp, "6~": keyPageDown,
	}
	const longestSequence = 32
	for input != "" && utf8.FullRuneInString(input) {
		if !strings.HasPrefix(input, "\x1b[") && !strings.HasPrefix(input, "\x1bO") {
			_, size := utf8.DecodeRuneInString(input)
			keys, input = append(keys, key(input[:size])), input[size:]
			continue
		}
		final := strings.IndexFunc(input[2:], func(r rune) bool { return r >= '@' && r <= '~' })
		if final < 0 {
			if len(input) > longestSequence {
				input = ""
			}
			break
		}
		if k, known := sequences[input[2:2+final+1]]; known {
			keys = append(keys, k)
		}
		input = input[2+final+1:]
	}
	return keys, input
}

// press handles a key, and reports false if it quits.
func (s *screen) press(k key) bool {
	switch {
	case k == keyInterrupt:
		return false
	case s.typing:
		s.edit(k)
		return true
	}
	tabs := len(s.views) + 1
	switch k {
	case "q":
		return false
	case "1", "2", "3", "4", "5", "6":
		s.tab, s.opened = int(k[0]-'1'), nil
	case keyTab, keyRight:
		s.tab, s.opened = (s.tab+1)%tabs, nil
	case keyBackTab, keyLeft:
		s.tab, s.opened = (s.tab+tabs-1)%tabs, nil
	case "/":
		s.typing = true
	case "p", " ":
		s.paused = !s.paused
	case "?":
		if v := s.current(); v == nil || v.title != helpTitle {
			s.opened = append(s.opened, helpView())
		}
	case keyEscape, keyBackspace, "\b":
		s.back()
	default:
		if v := s.current(); v != nil {
			s.pressIn(v, k)
		}
	}
	return true
}

func (s *screen) back() {
	switch {
	case s.filter() != "":
		s.setFilter("")
	case len(s.opened) > 0:
		s.opened = s.opened[:len(s.opened)-1]
	default:
		s.tab = 0
	}
}

func (s *screen) pressIn(v *view, k key) {
	v.refresh(&s.model, s.width)
	page := max(1, s.height-6)
	moves := map[key]int{
		keyUp: -1, "k": -1, keyDown: 1, "j": 1, keyPageUp: -page, keyPageDown: page,
		keyHome: math.MinInt32, "g": math.MinInt32, keyEnd: math.MaxInt32, "G": math.MaxInt32,
	}
	switch {
	case moves[k] != 0:
		v.move(moves[k])
	case (k == keyEnter || k == "\n") && len(v.rows) > 0 && v.rows[v.cursor].open != nil:
		s.opened = append(s.opened, v.rows[v.cursor].open())
	case k == "s" || k == "S":
		step, orders := 1, len(v.table.columns)+1
		if k == "S" {
			step = orders - 1
		}
		v.order, v.cursor, v.selected = order{column: (v.order.column + step) % orders}, 0, ""
	case k == "r":
		v.order.reversed, v.cursor, v.selected = !v.order.reversed, 0, ""
	}
}

func (s *screen) edit(k key) {
	filter := s.filter()
	switch r, size := utf8.DecodeRuneInString(string(k)); {
	case k == keyEnter || k == "\n":
		s.typing = false
	case k == keyEscape:
		filter, s.typing = "", false
	case k == keyClearLine:
		filter = ""
	case k == keyBackspace || k == "\b":
		_, last := utf8.DecodeLastRuneInString(filter)
		filter = filter[:len(filter)-last]
	case size == len(k) && r != utf8.RuneError && unicode.IsPrint(r):
		filter += string(k)
	}
	s.setFilter(filter)
}

const helpTitle = "Help"

func helpView() *view {
	return textView(helpTitle,
		"1-6, Tab, ← →    choose a view",
		"↑ ↓, j k         move; also PgUp, PgDn, Home, End, g, G",
		"Enter            open an owner's QPs, a port's counters, or the evidence",
		"Esc              clear the filter, or go back",
		"s, S             sort by the next or the previous column",
		"r                reverse the order",
		"/                keep the rows that hold every word typed",
		"p                pause; nothing is read meanwhile",
		"q                quit",
		"",
		"RX/s and TX/s are in bytes (B), or in packets (pk) where the driver counts no bytes. "+
			"TRAFFIC is their sum, against its own recent peak. ERR counts QPs in the error state.")
}
