// Package workload makes RDMA connections and exchanges verified data over them.
package workload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"rdmascope/internal/ib"
	"rdmascope/internal/verbs"
)

// Step is a part of a connection's life.
type Step string

// The steps.
const (
	StepOpen       Step = "open"
	StepListen     Step = "listen"
	StepAddress    Step = "resolve-address"
	StepRoute      Step = "resolve-route"
	StepRequest    Step = "take-request"
	StepQP         Step = "create-qp"
	StepConnect    Step = "connect"
	StepAccept     Step = "accept"
	StepWrite      Step = "write"
	StepSend       Step = "send"
	StepRead       Step = "read"
	StepServe      Step = "serve"
	StepDisconnect Step = "disconnect"
	StepDestroy    Step = "destroy"
)

// Steps lists them.
var Steps = []Step{
	StepOpen, StepListen, StepAddress, StepRoute, StepRequest, StepQP, StepConnect, StepAccept,
	StepWrite, StepSend, StepRead, StepServe, StepDisconnect, StepDestroy,
}

// Cause is the kind of a Failure.
type Cause string

// The causes.
const (
	// Unavailable is a host without RDMA or its libraries.
	Unavailable     Cause = "unavailable"
	FailedCall      Cause = "call"
	UnwantedEvent   Cause = "event"
	FailedOperation Cause = "completion"
	TimedOut        Cause = "timeout"
	WrongData       Cause = "data"
	Stopped         Cause = "stopped"
)

// Failure is what went wrong with a connection.
type Failure struct {
	Step  Step  `json:"step"`
	Cause Cause `json:"cause"`
	// Text says it in plain words.
	Text         string          `json:"text"`
	Errno        syscall.Errno   `json:"errno,omitempty"`
	Event        string          `json:"event,omitempty"`
	RejectReason ib.RejectReason `json:"reject_reason,omitempty"`
	Completion   ib.WCStatus     `json:"completion_status,omitempty"`
}

func (f *Failure) Error() string {
	if f.Step == "" {
		return f.Text
	}
	return string(f.Step) + ": " + f.Text
}

// AsFailure explains an error of this package or of verbs. It keeps nil.
func AsFailure(step Step, err error) *Failure {
	if err == nil {
		return nil
	}
	failure := &Failure{Cause: FailedCall, Text: err.Error()}
	var call *verbs.CallError
	var load *verbs.LoadError
	switch {
	case errors.As(err, &failure):
	case errors.As(err, &load):
		failure.Cause = Unavailable
	case errors.Is(err, context.Canceled):
		failure.Cause, failure.Text = Stopped, "stopped"
	case errors.As(err, &call):
		failure.Errno = call.Errno
		if hint := hintFor(call); hint != "" {
			failure.Text += ": " + hint
		}
		if call.Call == "rdma_create_event_channel" && call.Errno != unix.ENOMEM && call.Errno != unix.EFAULT {
			failure.Cause = Unavailable
		}
	}
	if failure.Step == "" {
		failure.Step = step
	}
	return failure
}

func hintFor(e *verbs.CallError) string {
	switch {
	case e.Errno == unix.EMFILE:
		return "raise the limit on open files (\"ulimit -n\")"
	case e.Errno == unix.EAGAIN:
		return "the rdma cgroup's limit may be reached (see rdma.max)"
	case e.Errno == unix.EACCES || e.Errno == unix.EPERM:
		return "check the permissions in /dev/infiniband"
	case e.Call == "rdma_create_event_channel" && (e.Errno == unix.ENODEV || e.Errno == unix.ENOENT):
		return "this host has no RDMA device, or needs \"modprobe rdma_ucm\"; \"rdmascope lab shell\" gives you one that has"
	case e.Call == "ibv_reg_mr" && e.Errno == unix.ENOMEM:
		return "the limit on locked memory may be too low (\"ulimit -l\")"
	case e.Errno == unix.EADDRNOTAVAIL && e.Call == "rdma_bind_addr":
		return "another program has that port, or the address is not this host's"
	case e.Errno == unix.ENODEV || e.Errno == unix.EADDRNOTAVAIL:
		return "the address is on no RDMA device of this host"
	case e.Errno == unix.ECONNREFUSED:
		return "nothing listens on that port"
	case e.Errno == unix.EADDRINUSE:
		return "another program has that port"
	}
	return ""
}

// EventFailure explains an event that was not the one hoped for.
func EventFailure(event verbs.Event) *Failure {
	failure := &Failure{Cause: UnwantedEvent, Event: event.Kind.String(), Text: event.Kind.String()}
	if event.Status < 0 {
		failure.Errno = syscall.Errno(-event.Status)
		failure.Text += fmt.Sprintf(" (%v)", failure.Errno)
	} else if event.Status > 0 {
		failure.Text += fmt.Sprintf(" (status %d)", event.Status)
	}
	switch kind := event.Kind; {
	case kind == ib.EventRejected && event.Status > 0:
		failure.RejectReason = ib.RejectReason(event.Status)
		failure.Text = fmt.Sprintf("rejected, reason %d: %s", event.Status, failure.RejectReason.Meaning())
	case kind == ib.EventRejected && failure.Errno == unix.ECONNREFUSED:
		failure.Text = "rejected, connection refused: nothing listens on that port, or the application on the peer refused"
	case kind == ib.EventRejected && failure.Errno == unix.ECONNRESET:
		failure.Text = "rejected, connection reset: the peer took the TCP connection, then refused or dropped it"
	case kind == ib.EventAddrError && failure.Errno == unix.ENODEV:
		failure.Text += ": the route to that address leaves by an interface that has no RDMA device"
	case kind == ib.EventAddrError && failure.Errno == unix.ENETUNREACH:
		failure.Text += ": this host has no route to that address"
	case kind == ib.EventAddrError && (failure.Errno == unix.ETIMEDOUT || failure.Errno == unix.EHOSTUNREACH):
		failure.Text += ": no host answers for that address"
	case kind == ib.EventRouteError:
		failure.Text += ": no path to the peer was found; on InfiniBand, ask the subnet manager"
	case kind == ib.EventUnreachable:
		failure.Text += ": the peer never answered"
	case kind == ib.EventDisconnected:
		failure.Text = "the peer disconnected"
	case kind == ib.EventDeviceRemoval:
		failure.Text = "the device is being removed"
	}
	if said := bytes.TrimRight(event.Params.Data, "\x00"); event.Kind == ib.EventRejected && len(said) > 0 {
		failure.Text += fmt.Sprintf("; it said %q", said)
	}
	return failure
}

func completionFailure(c verbs.Completion) *Failure {
	text := fmt.Sprintf("completion status %d (%s): %s", uint32(c.Status), c.Status, c.Status.Meaning())
	if c.VendorError != 0 {
		text += fmt.Sprintf("; vendor error %#x", c.VendorError)
	}
	return &Failure{Cause: FailedOperation, Completion: c.Status, Text: text}
}
