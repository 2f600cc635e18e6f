// Package capture reads the InfiniBand and RoCE packets of pcap and pcapng files.
//
// It has its own small reader of the two containers, because gopacket's builds large tables whenever a program starts.
package capture

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"
	"time"

	"rdmascope/internal/event"
)

// The magic numbers.
const (
	pcapMicro   = 0xa1b2c3d4
	pcapNano    = 0xa1b23c4d
	ngSection   = 0x0a0d0d0a
	ngByteOrder = 0x1a2b3c4d
)

// The pcapng blocks in use.
const (
	ngInterface      = 1
	ngObsoletePacket = 2
	ngSimplePacket   = 3
	ngPacket         = 6
)

// maxRecord is far above the 256 KiB that capture programs allow a packet.
const maxRecord = 16 << 20

// maxInterfaces bounds those of one pcapng section. Merging captures adds one for each.
const maxInterfaces = 1 << 16

// Result says what a capture held besides the events passed on.
type Result struct {
	Format string
	Frames int
	// Clipped counts the management datagrams that the capture's snap length cut short.
	Clipped int
	// ForeignLink is a link type that was passed over, or 0.
	ForeignLink int
	// Damage is why the rest of the file could not be read.
	Damage error
}

// Matches reports whether a file with this start is a capture.
func Matches(start []byte) bool {
	if len(start) < 12 {
		return false
	}
	_, classic := orderOf(start, pcapMicro, pcapNano)
	_, ng := orderOf(start[8:], ngByteOrder)
	return classic || ng && binary.BigEndian.Uint32(start) == ngSection
}

func orderOf(b []byte, magics ...uint32) (binary.ByteOrder, bool) {
	if slices.Contains(magics, binary.BigEndian.Uint32(b)) {
		return binary.BigEndian, true
	}
	return binary.LittleEndian, slices.Contains(magics, binary.LittleEndian.Uint32(b))
}

type reader struct {
	in     *bufio.Reader
	buffer []byte
	order  binary.ByteOrder
	dissector
}

// Read passes a capture's RDMA packets to sink.
func Read(in *bufio.Reader, sink event.Sink) (Result, error) {
	start, _ := in.Peek(12) // a short one does not match
	if !Matches(start) {
		return Result{}, errors.New("not a pcap or pcapng file")
	}
	r := &reader{in: in, dissector: dissector{sink: sink}}
	read := r.readClassic
	if binary.BigEndian.Uint32(start) == ngSection {
		read = r.readNG
	}
	if err := read(); errors.Is(err, io.ErrUnexpectedEOF) {
		r.result.Damage = fmt.Errorf("the file is cut short after frame %d", r.result.Frames)
	} else if !errors.Is(err, io.EOF) {
		r.result.Damage = fmt.Errorf("after frame %d: %w", r.result.Frames, err)
	}
	return r.result, nil
}

// take gives the next n bytes. Only between records is the end of the file expected.
func (r *reader) take(n uint32, between bool) ([]byte, error) {
	if n > maxRecord {
		return nil, fmt.Errorf("a record claims %d bytes, more than the limit of %d MiB", n, maxRecord>>20)
	}
	r.buffer = slices.Grow(r.buffer[:0], int(n))[:n]
	_, err := io.ReadFull(r.in, r.buffer)
	if errors.Is(err, io.EOF) && !between {
		err = io.ErrUnexpectedEOF
	}
	return r.buffer, err
}

func (r *reader) readClassic() error {
	r.result.Format = "pcap"
	header, err := r.take(24, false)
	if err != nil {
		return err
	}
	r.order, _ = orderOf(header, pcapMicro, pcapNano)
	unit, link := time.Microsecond, uint16(r.order.Uint32(header[20:]))
	if r.order.Uint32(header) == pcapNano {
		unit = time.Nanosecond
	}
	for {
		if header, err = r.take(16, true); err != nil {
			return err
		}
		at := time.Duration(r.order.Uint32(header))*time.Second + time.Duration(r.order.Uint32(header[4:]))*unit
		frame, err := r.take(r.order.Uint32(header[8:]), false)
		if err != nil {
			return err
		}
		r.frame(link, at, frame)
	}
}

type ngLink struct {
	link      uint16
	perSecond uint64
	offset    time.Duration
}

var errBadBlock = errors.New("a block is damaged")

func (r *reader) readNG() error {
	r.result.Format = "pcapng"
	var links []ngLink
	for {
		if start, err := r.in.Peek(12); err == nil && binary.BigEndian.Uint32(start) == ngSection {
			r.order, _ = orderOf(start[8:], ngByteOrder)
			links = nil
		}
		header, err := r.take(8, true)
		if err != nil {
			return err
		}
		kind, length := r.order.Uint32(header), r.order.Uint32(header[4:])
		if length < 12 {
			return errBadBlock
		}
		body, err := r.take(length-8, false)
		if err != nil {
			return err
		}
		switch body = body[:len(body)-4]; {
		case kind == ngInterface && len(links) == maxInterfaces:
			return fmt.Errorf("it has more interfaces than the limit of %d", maxInterfaces)
		case kind == ngInterface && len(body) >= 8:
			links = append(links, r.parseLink(body))
		case kind == ngSimplePacket && len(body) >= 4 && len(links) > 0:
			r.frame(links[0].link, event.NoTime, body[4:])
		case kind == ngPacket || kind == ngObsoletePacket:
			if err := r.packetBlock(kind, body, links); err != nil {
				return err
			}
		}
	}
}

func (r *reader) packetBlock(kind uint32, body []byte, links []ngLink) error {
	const headerSize = 20
	if len(body) < headerSize {
		return errBadBlock
	}
	index, size := r.order.Uint32(body), r.order.Uint32(body[12:])
	if kind == ngObsoletePacket {
		index = uint32(r.order.Uint16(body))
	}
	if uint64(index) >= uint64(len(links)) || uint64(size) > uint64(len(body)-headerSize) {
		return errBadBlock
	}
	link := links[index]
	ticks := uint64(r.order.Uint32(body[4:]))<<32 | uint64(r.order.Uint32(body[8:]))
	high, low := bits.Mul64(ticks%link.perSecond, uint64(time.Second))
	nanos, _ := bits.Div64(high, low, link.perSecond)
	r.frame(link.link, time.Duration(ticks/link.perSecond)*time.Second+time.Duration(nanos)+link.offset, body[headerSize:][:size])
	return nil
}

func (r *reader) parseLink(body []byte) ngLink {
	const resolutionOption, offsetOption, binaryResolution = 9, 14, 0x80
	link := ngLink{link: r.order.Uint16(body), perSecond: 1e6}
	for options := body[8:]; len(options) >= 4; {
		code, size := r.order.Uint16(options), int(r.order.Uint16(options[2:]))
		value := options[4:min(len(options), 4+size)]
		switch {
		case code == resolutionOption && len(value) == 1 && value[0]&binaryResolution != 0:
			link.perSecond = 1 << min(value[0]&^binaryResolution, 63)
		case code == resolutionOption && len(value) == 1:
			link.perSecond = uint64(math.Pow10(int(min(value[0], 18))))
		case code == offsetOption && len(value) == 8:
			link.offset = time.Duration(r.order.Uint64(value)) * time.Second
		}
		options = options[min(len(options), 4+(size+3)&^3):]
	}
	return link
}
