package nldev

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket is the byte boundary to the kernel. The kernel does a request's work inside send, and a dump's inside
// receive, so a reply is there at once or never. A call blocks only while a driver does.
type socket interface {
	send(requests []byte) error
	// receive takes up to count datagrams of up to size bytes. They are valid until the next call.
	receive(count, size int) ([][]byte, error)
	close() error
}

type kernelSocket struct {
	fd        int
	buffer    []byte
	vectors   [batchSize]unix.Iovec
	headers   [batchSize]mmsghdr
	datagrams [batchSize][]byte
}

type mmsghdr struct {
	header unix.Msghdr
	length uint32
}

func openSocket() (socket, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_RDMA)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	// Room for a batch of the largest replies. The default holds ordinary ones, so a refusal is ignored.
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 2*batchSize*replySize)
	return &kernelSocket{fd: fd}, nil
}

func (s *kernelSocket) send(requests []byte) error {
	_, err := unix.Write(s.fd, requests)
	return os.NewSyscallError("send", err)
}

func (s *kernelSocket) receive(count, size int) ([][]byte, error) {
	if len(s.buffer) < count*size {
		s.buffer = make([]byte, count*size)
	}
	for i := range count {
		s.vectors[i].Base = &s.buffer[i*size]
		s.vectors[i].SetLen(size)
		s.headers[i].header.Iov = &s.vectors[i]
		s.headers[i].header.SetIovlen(1)
	}
	n, _, errno := unix.Syscall6(unix.SYS_RECVMMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&s.headers[0])), uintptr(count), unix.MSG_DONTWAIT, 0, 0)
	if errno == unix.EAGAIN {
		return nil, errNoReply
	}
	if errno != 0 {
		return nil, os.NewSyscallError("receive", errno)
	}
	for i := range int(n) {
		if s.headers[i].header.Flags&unix.MSG_TRUNC != 0 {
			return nil, os.NewSyscallError("receive", unix.EMSGSIZE)
		}
		s.datagrams[i] = s.buffer[i*size:][:s.headers[i].length]
	}
	return s.datagrams[:n], nil
}

func (s *kernelSocket) close() error { return unix.Close(s.fd) }

var errNoReply = errors.New("the kernel sent no reply")
