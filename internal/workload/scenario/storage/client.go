package storage

import (
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"

	"rdmascope/internal/ib"
	"rdmascope/internal/verbs"
	"rdmascope/internal/workload"
	"rdmascope/internal/workload/scenario"
)

// The pages of a Client's memory.
const (
	requestPage = iota
	replyPage
	dataPage
	pages
)

// Client is a client in user space, which can say to the kernel's server what the kernel's own client never does.
type Client struct {
	*workload.Endpoint
	// Data is a page that the server may read and write.
	Data verbs.Buffer

	s *scenario.S
}

// Dial sends a connect request.
func Dial(s *scenario.S, server netip.AddrPort, params verbs.Params) *Client {
	e := s.Endpoint(verbs.Connected)
	s.Must("resolving the address", e.ResolveAddress(s.Address, server))
	s.Must("resolving the route", e.ResolveRoute())
	s.Must("creating a QP", e.CreateQP(pages*Page))
	s.Must("rdma_connect", e.Connect(params))
	return &Client{e, e.Buffer(dataPage, Page), s}
}

// ExpectAccepted returns the private data of the server's reply.
func (c *Client) ExpectAccepted() []byte {
	return c.s.Expect(c.Endpoint, "client", ib.EventEstablished).Params.Data
}

// ExpectRejected returns the private data of the server's refusal.
func (c *Client) ExpectRejected() []byte {
	statuses := []int{int(ib.RejectConsumer)}
	if c.s.IWARP {
		statuses = []int{-int(unix.ECONNREFUSED), -int(unix.ECONNRESET)}
	}
	return c.s.ExpectFailure(c.Endpoint, "client", ib.EventRejected, statuses...).Params.Data
}

// filled copies a message to the start of a buffer, and returns that part.
func filled(buffer verbs.Buffer, message []byte) verbs.Buffer {
	buffer.Bytes = buffer.Bytes[:copy(buffer.Bytes, message)]
	return buffer
}

func (c *Client) post(message []byte) error {
	return c.QP.Post(requestPage, verbs.Send, filled(c.Buffer(requestPage, Page), message), verbs.Remote{})
}

func (c *Client) send(message []byte) {
	c.s.Must("posting a request", errors.Join(c.QP.PostRecv(replyPage, c.Buffer(replyPage, Page)), c.post(message)))
}

// Call sends a message, and returns the answer. what is a noun phrase for the message.
func (c *Client) Call(what string, message []byte) []byte {
	c.send(message)
	completion, err := c.Complete(requestPage, replyPage)
	c.s.Must("waiting for the answer to "+what, err)
	return c.Buffer(replyPage, Page).Bytes[:completion.Length]
}

// ExpectDropped sends a message, for which the server must end the connection.
func (c *Client) ExpectDropped(what string, message []byte) {
	c.send(message)
	_, err := c.Await(ib.EventDisconnected)
	c.s.Must("waiting for the server to disconnect after "+what, err)
}

// ExpectDroppedUnready is ExpectDropped for a good message, whose answer finds no receive. The client must have allowed no RNR retry.
func (c *Client) ExpectDroppedUnready(message []byte) {
	c.s.Must("posting a request", c.post(message))
	_, err := c.Await(ib.EventDisconnected)
	c.s.Must("waiting for the server to disconnect after its answer found no receive", err)
}

// Refuse listens in user space and rejects one request, which it returns. wait is as that of S.Go.
func Refuse(s *scenario.S, data []byte) (address netip.AddrPort, wait func() verbs.Params) {
	listener := s.Listener(verbs.Connected)
	var request verbs.Event
	done := s.Go(func() {
		request = s.Expect(listener, "listener", ib.EventConnectRequest)
		s.Must("rejecting a request", errors.Join(request.ID.Reject(data), request.ID.Destroy()))
	})
	return listener.ID.Source(), func() verbs.Params {
		done()
		return request.Params
	}
}
