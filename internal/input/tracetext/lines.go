package tracetext

import (
	"bufio"
	"bytes"
	"errors"
	"html"
	"io"
	"strconv"
)

// maxLine is far beyond any event. A longer line is read in pieces.
const maxLine = 64 << 10

// lineReader undoes what mail programs, terminals and web pages do to each line.
type lineReader struct {
	scanner *bufio.Scanner
	// quotedPrintable is set once the text, read a little ahead, has an encoded equals sign.
	quotedPrintable bool
	// broken is set once reading has failed.
	broken bool
	number int
	joined []byte
}

func newLineReader(r io.Reader) *lineReader {
	l := &lineReader{}
	l.scanner = bufio.NewScanner(readerFunc(func(p []byte) (int, error) {
		n, err := io.ReadFull(r, p)
		if err == io.ErrUnexpectedEOF { // only the one that ReadFull makes
			err = nil // the next read says whether the input ended or broke off
		}
		l.broken = err != nil && !errors.Is(err, io.EOF)
		l.quotedPrintable = l.quotedPrintable || bytes.Contains(p[:n], []byte("=3D"))
		return n, err
	}))
	l.scanner.Buffer(make([]byte, 4*maxLine), 4*maxLine)
	l.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		// Where the input broke off, the last line may end inside a number: "status=1" for "status=12".
		return splitLines(data, atEOF && !l.broken)
	})
	return l
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// splitLines ends a line at LF, CRLF or a lone CR.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	window := data[:min(len(data), maxLine)]
	end := bytes.IndexByte(window, '\n')
	if end >= 0 {
		line = bytes.TrimRight(window[:end], "\r")
		if bytes.IndexByte(line, '\r') < 0 {
			return end + 1, window[:len(line)], nil
		}
	}
	if end < 0 && !atEOF && len(window) < maxLine || len(data) == 0 {
		return 0, nil, nil
	}
	if cr := bytes.IndexByte(window, '\r'); cr >= 0 {
		return cr + 1, window[:cr], nil
	}
	return len(window), window, nil
}

// next gives a line without its quotation marks, and its width before they were removed.
func (l *lineReader) next() (line []byte, width int, ok bool) {
	if !l.scanner.Scan() {
		return nil, 0, false
	}
	l.number++
	line = l.scanner.Bytes()
	if l.quotedPrintable {
		line = l.decodeQuotedPrintable(line)
	}
	line = plain(line)
	return unquoted(line), len(line), true
}

func unquoted(line []byte) []byte { return bytes.TrimLeft(line, " \t>|#+") }

func (l *lineReader) decodeQuotedPrintable(line []byte) []byte {
	quoted, soft := bytes.HasPrefix(line, []byte(">")), false
	line = bytes.TrimRight(line, " \t") // the encoding allows padding, even after a soft break
	l.joined = append(l.joined[:0], line...)
	for bytes.HasSuffix(line, []byte("=")) && len(l.joined) < maxLine && l.scanner.Scan() {
		l.number++
		line, soft = bytes.TrimRight(l.scanner.Bytes(), " \t"), true
		if quoted && bytes.HasPrefix(line, []byte(">")) { // someone quoted the encoded text
			line = unquoted(line)
		}
		l.joined = append(l.joined[:len(l.joined)-1], line...)
	}
	// The same mail may hold lines that are not encoded. In those, "cm.id=20" must not be decoded as a space.
	if !soft && !bytes.Contains(l.joined, []byte("=3D")) && bytes.Count(l.joined, []byte("=")) > 1 {
		return l.joined
	}
	decoded := l.joined[:0]
	for i := 0; i < len(l.joined); i++ {
		c := l.joined[i]
		if c == '=' && i+2 < len(l.joined) {
			if n, err := strconv.ParseUint(string(l.joined[i+1:i+3]), 16, 8); err == nil {
				c, i = byte(n), i+2
			}
		}
		decoded = append(decoded, c)
	}
	return decoded
}

// plain removes colours, HTML entities and the spaces that are not ASCII.
func plain(line []byte) []byte {
	unusual := false
	for _, c := range line {
		if c >= 0x80 || c == 0x1b || c == '&' {
			unusual = true
			break
		}
	}
	if !unusual {
		return line
	}
	inEscape := false
	return bytes.Map(func(r rune) rune {
		switch {
		case r == 0x1b, inEscape:
			inEscape = r < '@' || r == '['
			return -1
		case r == 0xfeff, r == 0x200b:
			return -1
		case r == 0xa0, r >= 0x2000 && r <= 0x200a, r == 0x202f, r == 0x3000:
			return ' '
		case r >= 0x2010 && r <= 0x2013, r == 0x2212:
			return '-'
		}
		return r
	}, []byte(html.UnescapeString(string(line))))
}
