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
)

var cmEventNames = []string{
	"ADDR_RESOLVED", "ADDR_ERROR", "ROUTE_RESOLVED", "ROUTE_ERROR", "CONNECT_REQUEST", "CONNECT_RESPONSE",
	"CONNECT_ERROR", "UNREACHABLE", "REJECTED", "ESTABLISHED", "DISCONNECTED", "DEVICE_REMOVAL",
	"MULTICAST_JOIN", "MULTICAST_ERROR", "ADDR_CHANGE", "TIMEWAIT_EXIT",
}

func (e CMEvent) String() string { return nameIn(cmEventNames, int(e), "event") }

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
