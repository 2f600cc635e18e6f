// Package second drives the lab's second node for the checks that need a peer, and watches its kernel meanwhile.
package second

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"rdmascope/internal/check/watch"
	"rdmascope/internal/lab/wire"
	"rdmascope/internal/snapshot"
)

// argument, alone on the command line, makes rdmascope the second node's helper.
const argument = "--second-node"

// ResetCommand is for the first node, and puts the second back as it was. A helper does that whenever it starts.
const ResetCommand = wire.Binary + " lab on 2 -- " + wire.Binary + " " + argument + " </dev/null"

// Service is the address that moves from the node's first adapter to its standby.
var Service = netip.MustParsePrefix("192.0.2.100/24")

// NFSPort is where NFS/RDMA is served.
const NFSPort = 20049

// Order is something for the node to do.
type Order string

// The orders.
const (
	// ServePing and ServeNFS start a server on Service.
	ServePing Order = "serve-ping"
	ServeNFS  Order = "serve-nfs"
	// TakeOver ends the server, moves Service to the standby adapter and its RDMA device, and starts a new server.
	TakeOver Order = "take-over"
	// Announce has the standby tell its neighbours that it has Service.
	Announce     Order = "announce"
	ReadCounters Order = "read-counters"
	// Finish ends the server, puts the node back as it was, and tells what its kernel did.
	Finish Order = "finish"
	// FindLeaks asks kmemleak.
	FindLeaks Order = "find-leaks"
)

type request struct {
	Order Order
	Since watch.Jiffies
}

// Reply has the fields that its order fills in.
type Reply struct {
	// Began is when the helper started, by kmemleak's clock.
	Began    watch.Jiffies
	Counters snapshot.Counters
	// ServerFailures is what ping's server reported.
	ServerFailures []string
	Log            []snapshot.LogRecord
	LeftBehind     []string
	Leaks          []watch.Leak

	// Missing says what the node lacks for the order.
	Missing string
	Error   string
}

// MissingError is a program or a kernel feature that the node lacks.
type MissingError string

func (e MissingError) Error() string { return string(e) }

// Node is the second node, as the first sees it.
type Node struct {
	orders  *io.PipeWriter
	output  *io.PipeReader
	replies *json.Decoder
}

// Connect starts the helper, which lasts until Close.
func Connect(ctx context.Context) *Node {
	input, orders := io.Pipe()
	output, replies := io.Pipe()
	go func() {
		var complaints strings.Builder
		run := wire.Request{Verb: wire.Run, Node: 2, Command: wire.Command{Args: []string{wire.Binary, argument}}}
		_, err := wire.AskHost(ctx, run, wire.Stdio{In: input, Out: replies, Err: &complaints})
		if err == nil {
			err = fmt.Errorf("its helper has ended: %s", complaints.String())
		}
		input.CloseWithError(err)
		replies.CloseWithError(err)
	}()
	return &Node{orders: orders, output: output, replies: json.NewDecoder(output)}
}

// Do gives an order. After an error from ctx, the node takes no more.
func (n *Node) Do(ctx context.Context, order Order) (Reply, error) {
	return n.ask(ctx, request{Order: order})
}

// Leaks returns what the node's kernel has lost since a time.
func (n *Node) Leaks(ctx context.Context, since watch.Jiffies) ([]watch.Leak, error) {
	reply, err := n.ask(ctx, request{Order: FindLeaks, Since: since})
	return reply.Leaks, err
}

func (n *Node) ask(ctx context.Context, r request) (reply Reply, err error) {
	defer context.AfterFunc(ctx, func() {
		n.output.CloseWithError(ctx.Err())
		n.orders.CloseWithError(ctx.Err())
	})()
	if err = json.NewEncoder(n.orders).Encode(r); err == nil {
		err = n.replies.Decode(&reply)
	}
	switch {
	case reply.Missing != "":
		return reply, MissingError(reply.Missing)
	case reply.Error != "":
		err = errors.New(reply.Error)
	case err != nil && ctx.Err() != nil:
		err = errors.New("no answer in time")
	}
	if err != nil {
		return reply, fmt.Errorf("the second node, at %s: %w", r.Order, err)
	}
	return reply, nil
}

// Close ends the helper.
func (n *Node) Close() { n.orders.Close() }
