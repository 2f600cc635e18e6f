package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// ControlSocket leads from a guest to the host, which takes Run and ChangeLink. It exists only in a lab of two nodes.
const ControlSocket = StateDir + "/control"

// LinkAction is something to do to the link between the guests.
type LinkAction string

// The actions. LinkHeal ends every fault.
const (
	LinkStatus LinkAction = "status"
	LinkCut    LinkAction = "cut"
	LinkHeal   LinkAction = "heal"
	LinkDelay  LinkAction = "delay"
	LinkLoss   LinkAction = "loss"
	LinkDrop   LinkAction = "drop"
)

// LinkChange is an action with its argument.
type LinkChange struct {
	Action      LinkAction
	Delay       time.Duration
	LossPercent float64
	// Message is the name of a CM message, such as REQ.
	Message string
}

// LinkState is what the link does to frames.
type LinkState struct {
	Cut         bool          `json:"cut"`
	Delay       time.Duration `json:"delay_ns"`
	LossPercent float64       `json:"loss_percent"`
	// Drop lists the CM messages of which the next will be dropped.
	Drop    []string `json:"drop"`
	Passed  int      `json:"frames_passed"`
	Dropped int      `json:"frames_dropped"`
}

// HasTwoNodes reports whether this process runs in a lab of two nodes.
func HasTwoNodes() bool { return exists(ControlSocket) }

// AskHost makes a request from inside a guest.
func AskHost(ctx context.Context, request Request, stdio Stdio) (int, error) {
	if !HasTwoNodes() {
		return 0, errors.New(`this works only inside a lab of two nodes: start one with "rdmascope lab shell --nodes 2"`)
	}
	conn, err := net.Dial("unix", ControlSocket)
	if err != nil {
		return 0, fmt.Errorf("reach the lab's host: %w", err)
	}
	return Call(ctx, conn, request, stdio)
}

// Apply changes the link from inside a guest.
func (c LinkChange) Apply(ctx context.Context) (state LinkState, err error) {
	var answer bytes.Buffer
	if _, err := AskHost(ctx, Request{Verb: ChangeLink, Link: c}, Stdio{Out: &answer}); err != nil {
		return state, err
	}
	return state, json.Unmarshal(answer.Bytes(), &state)
}

// Splice joins two streams until either ends.
func Splice(a, b io.ReadWriteCloser) {
	go func() {
		_, _ = io.Copy(b, a) // an error is an end like any other
		b.Close()
	}()
	_, _ = io.Copy(a, b)
	a.Close()
}
