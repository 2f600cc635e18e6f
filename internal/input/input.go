// Package input tells a file's format from its content, and reads its events.
package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"rdmascope/internal/event"
	"rdmascope/internal/input/capture"
	"rdmascope/internal/input/tracedat"
	"rdmascope/internal/input/tracetext"
	"rdmascope/internal/text"
)

// Summary says what a file turned out to be.
type Summary struct {
	Format string
	// Events counts the RDMA events and packets.
	Events int
	// Unreadable counts what looked like an event and could not be read.
	Unreadable int
	Warnings   []string
}

// content is a file with its compression undone.
type content struct {
	*bufio.Reader
	// file is set if the content is a plain file's, from its start.
	file *os.File
	// lines, if set, takes the lines of a text that are not events.
	lines tracetext.LineSink
}

// format reads one kind of file. The first whose test passes is used.
type format struct {
	matches func(start []byte) bool
	read    func(content, event.Sink) (Summary, error)
}

var formats = []format{
	{startsWith(tracedat.Magic), readTraceDat},
	{capture.Matches, readCapture},
	{startsWith("PERFILE2"), refuse(`this is a perf.data file: use "perf script | rdmascope explain -"`)},
	{startsWith("PK\x03\x04"), refuse("this is a zip archive: unpack it, and name the files in it")},
	{isTar, refuse("this is a tar archive: unpack it, and name the files in it")},
	{func([]byte) bool { return true }, readText},
}

// sniffSize is how much of a file's start decides its format.
const sniffSize = 4096

// Read passes the events of a trace or capture, compressed or not, to sink.
func Read(r io.Reader, sink event.Sink) (Summary, error) { return ReadMixed(r, sink, nil) }

// ReadMixed is Read that also passes on the other lines of a text, which may be a log.
func ReadMixed(r io.Reader, sink event.Sink, lines tracetext.LineSink) (Summary, error) {
	c, closeAll, err := unpack(r)
	defer closeAll()
	if err != nil {
		return Summary{}, err
	}
	c.lines = lines
	start, _ := c.Peek(sniffSize) // the reader meets the error again
	events := 0
	for _, f := range formats {
		if !f.matches(start) {
			continue
		}
		summary, err := f.read(c, func(e *event.Event) {
			if e.Kind.IsRDMA() {
				events++
			}
			sink(e)
		})
		summary.Events = events
		return summary, err
	}
	return Summary{}, errors.New("unknown format")
}

func startsWith(magic string) func([]byte) bool {
	return func(start []byte) bool { return bytes.HasPrefix(start, []byte(magic)) }
}

func isTar(start []byte) bool {
	const magicOffset = 257
	return len(start) > magicOffset && bytes.HasPrefix(start[magicOffset:], []byte("ustar"))
}

func refuse(reason string) func(content, event.Sink) (Summary, error) {
	return func(content, event.Sink) (Summary, error) { return Summary{}, errors.New(reason) }
}

func (s *Summary) noteDamage(err error) {
	if err != nil {
		s.Warnings = append(s.Warnings, fmt.Sprintf("only a part could be read: %v", err))
	}
}

func readTraceDat(c content, sink event.Sink) (s Summary, err error) {
	file := c.file
	if file == nil { // the format needs random access
		var damage error
		if file, damage, err = spool(c); err != nil {
			return s, err
		}
		defer file.Close()
		s.noteDamage(damage)
	}
	info, err := file.Stat()
	if err != nil {
		return s, err
	}
	result, err := tracedat.Read(file, info.Size(), sink)
	s.Format, s.Unreadable = fmt.Sprint("trace.dat version ", result.Version), result.Unreadable
	if s.Unreadable > 0 {
		s.Warnings = append(s.Warnings, text.Count(s.Unreadable, "event")+" could not be read: fields are missing")
	}
	s.noteDamage(result.Damage)
	return s, err
}

func readCapture(c content, sink event.Sink) (Summary, error) {
	result, err := capture.Read(c.Reader, sink)
	s := Summary{Format: result.Format, Unreadable: result.Clipped}
	if result.Clipped > 0 {
		s.Warnings = append(s.Warnings, fmt.Sprintf(`the capture cut %s short, so fields are missing: capture with "-s 400" or more`,
			text.Count(result.Clipped, "management datagram")))
	}
	if result.ForeignLink != 0 {
		s.Warnings = append(s.Warnings, fmt.Sprintf("frames of link type %d were passed over", result.ForeignLink))
	}
	s.noteDamage(result.Damage)
	return s, err
}

func readText(c content, sink event.Sink) (Summary, error) {
	result, err := tracetext.ReadMixed(asUTF8(c.Reader), sink, c.lines)
	s := Summary{Format: "text", Unreadable: result.Unreadable}
	if s.Unreadable > 0 {
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s looked like an event but could not be read, the first at line %d",
			text.Count(s.Unreadable, "line"), result.FirstUnreadable))
	}
	s.noteDamage(err)
	return s, nil
}
