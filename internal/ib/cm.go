// Package ib is the vocabulary of RDMA: states, codes and timer arithmetic. It touches nothing.
package ib

import (
	"slices"
	"strconv"
)

// CMEvent is an rdma_cm event: enum rdma_cm_event_type in include/rdma/rdma_cm.h.
type CMEvent int32

// The rdma_cm events.
const (
	EventAddrResolved CMEvent = iota
	EventAddrError
	EventRouteResolved
	EventRouteError
	EventConnectRequest
	EventConnectResponse
	EventConnectError
	EventUnreachable
	EventRejected
	EventEstablished
	EventDisconnected
	EventDeviceRemoval
	EventMulticastJoin
	EventMulticastError
	EventAddrChange
	EventTimewaitExit
	EventAddrInfoResolved
	EventAddrInfoError
	EventUser
	EventInternal
)

var cmEventNames = []string{
	"ADDR_RESOLVED", "ADDR_ERROR", "ROUTE_RESOLVED", "ROUTE_ERROR", "CONNECT_REQUEST", "CONNECT_RESPONSE",
	"CONNECT_ERROR", "UNREACHABLE", "REJECTED", "ESTABLISHED", "DISCONNECTED", "DEVICE_REMOVAL",
	"MULTICAST_JOIN", "MULTICAST_ERROR", "ADDR_CHANGE", "TIMEWAIT_EXIT", "ADDRINFO_RESOLVED", "ADDRINFO_ERROR",
	"USER", "INTERNAL",
}

func (e CMEvent) String() string { return nameIn(cmEventNames, int(e), "event") }

// IsAside reports whether an event says nothing of a connection. The ADDRINFO events answer a lookup of a service by
// name, before there is a peer. A program or its library sends the other two to itself, with any status.
func (e CMEvent) IsAside() bool { return e >= EventAddrInfoResolved && e <= EventInternal }

// ParseCMEvent takes a name as String gives it.
func ParseCMEvent(name string) (CMEvent, bool) {
	i := slices.Index(cmEventNames, name)
	return CMEvent(i), i >= 0
}

// nameIn keeps the number of a value that is newer than our table.
func nameIn(names []string, value int, kind string) string {
	if value >= 0 && value < len(names) && names[value] != "" {
		return names[value]
	}
	return kind + " " + strconv.Itoa(value)
}
