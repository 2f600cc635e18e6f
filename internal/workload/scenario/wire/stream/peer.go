package stream

import (
	"bufio"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/workload/scenario/wire/iwarp"
)

// socketOption is an option of the peer's socket.
type socketOption struct{ level, name, value int }

// ethernetSegments makes siw cut messages as it would on a real link.
func ethernetSegments() socketOption { return socketOption{unix.IPPROTO_TCP, unix.TCP_MAXSEG, 1400} }

// eager holds back the last step of TCP's handshake, so that the first bytes are there when siw accepts.
func eager() socketOption { return socketOption{unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, 1} }

// narrowWindow makes the sender block soon when the peer does not read.
func narrowWindow() socketOption { return socketOption{unix.SOL_SOCKET, unix.SO_RCVBUF, 8 << 10} }

// peer is the scripted end of a TCP connection.
type peer struct {
	bench
	socket *net.TCPConn
	reader *bufio.Reader
}

func (b bench) newPeer(conn net.Conn) *peer {
	b.Cleanup(func() error { _ = conn.Close(); return nil }) // the script may have closed it
	return &peer{b, conn.(*net.TCPConn), bufio.NewReader(conn)}
}

// dial connects to the listener. The script must not close before siw has accepted: see siw-listener-reference.
func (b bench) dial(options ...socketOption) *peer {
	// rdma_cm picks free ports without asking TCP, so one that lingers in TIME_WAIT must not keep siw from listening.
	options = append(options, socketOption{unix.SOL_SOCKET, unix.SO_REUSEADDR, 1})
	dialer := net.Dialer{Timeout: b.Patience, KeepAlive: -1, Control: func(_, _ string, raw syscall.RawConn) (failure error) {
		err := raw.Control(func(fd uintptr) {
			for _, o := range options {
				failure = errors.Join(failure, unix.SetsockoptInt(int(fd), o.level, o.name, o.value))
			}
		})
		return errors.Join(err, failure)
	}}
	conn, err := dialer.DialContext(b.Context(), "tcp", b.address().String())
	b.Must("connecting to the listener with TCP", err)
	return b.newPeer(conn)
}

// write sends each piece in a TCP segment of its own.
func (p *peer) write(pieces ...[]byte) {
	p.Must("setting a deadline", p.socket.SetWriteDeadline(time.Now().Add(p.Patience)))
	for _, piece := range pieces {
		_, err := p.socket.Write(piece)
		p.Must("writing to the TCP connection", err)
	}
}

// incoming gives the next read its time.
func (p *peer) incoming() io.Reader {
	p.Must("setting a deadline", p.socket.SetReadDeadline(time.Now().Add(p.Patience)))
	return p.reader
}

func (p *peer) readHandshake() iwarp.Handshake {
	h, err := iwarp.ReadHandshake(p.incoming())
	p.Must("reading an MPA frame", err)
	return h
}

// drain reads until the device closes or resets the connection, and returns the number of bytes.
func (p *peer) drain() int64 {
	n, err := io.Copy(io.Discard, p.incoming())
	if !errors.Is(err, unix.ECONNRESET) {
		p.Must("waiting for the device to close the TCP connection", err)
	}
	return n
}

func (p *peer) expectClosed() {
	if n := p.drain(); n > 0 {
		p.Failf("the device closes the connection without a word", "the device sent %d more bytes before it closed the connection", n)
	}
}

// close sends a FIN, whatever is unread.
func (p *peer) close() { p.Must("closing the TCP connection", p.socket.CloseWrite()) }

func (p *peer) reset() {
	p.Must("resetting the TCP connection", errors.Join(p.socket.SetLinger(0), p.socket.Close()))
}

// hangUps are the two ways in which a peer goes.
func hangUps() map[string]func(*peer) {
	return map[string]func(*peer){"closes": (*peer).close, "resets": (*peer).reset}
}
