// Package message describes the log messages of drivers and libraries as data. The entries are in the files of
// packages driver and consumer, and package logs matches them and runs their examples.
package message

import (
	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
)

// Message is one way in which a program or the kernel prints an error.
type Message struct {
	// Pattern is a regular expression in which a space matches any white space or none, so that it survives line
	// wrapping. Its named groups, which are listed below, say what the message reports.
	Pattern string
	// Keywords are literal texts, and every match contains one of them. Case and spaces do not matter. The pattern
	// is compiled and run only on text that has a keyword.
	Keywords []string

	// Call, Event and Notice say what the message reports when no group does. At most one is set.
	Call   string
	Event  opt.Value[ib.CMEvent]
	Notice Notice

	// Example is a line with the message, and Want is the error that it must be read as, in the words of logs.Code.
	Example, Want string
}

// The names that a pattern can give its groups, as in (?P<status>\d+).
const (
	Status      = "status"       // a completion status, in decimal
	StatusName  = "status_name"  // its name in the headers, without IBV_WC_
	StatusText  = "status_text"  // its description by libibverbs or the kernel
	Syndrome    = "syndrome"     // mlx5's number for it, in hexadecimal
	Event       = "event"        // an rdma_cm event, in decimal
	EventName   = "event_name"   // its name in the headers, without RDMA_CM_EVENT_
	EventStatus = "event_status" // the event's status: a reject reason, or a negative errno
	Async       = "async"        // text that starts with the description of an asynchronous event
	Call        = "call"         // the function that failed
	Errno       = "errno"        // text that starts with the errno of that failure, as a number or in words
)

// Notice identifies a message that has no code.
type Notice string

// The notices.
const (
	NoDevice         Notice = "no-device"
	ConnectionClosed Notice = "connection-closed"
	NotResponding    Notice = "server-not-responding"
	ErrorRecovery    Notice = "error-recovery"
	QueueFailed      Notice = "queue-failed"
)

// Meaning says the notice in plain words.
func (n Notice) Meaning() string {
	return map[Notice]string{
		NoDevice:         "the program found no RDMA device",
		ConnectionClosed: "NFS/RDMA's connection was closed",
		NotResponding:    "NFS requests are going unanswered",
		ErrorRecovery:    "NVMe/RDMA is tearing its queues down to reconnect",
		QueueFailed:      "SPDK gave up a queue whose connection had failed",
	}[n]
}
