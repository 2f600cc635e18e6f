package doctor

import (
	"fmt"
	"slices"

	"rdmascope/internal/ib"
	"rdmascope/internal/text"
)

const noListener ID = "no-listener"

func listenerRule() *Rule {
	return &Rule{Number: 16, Name: "listener", Title: "Nothing listens", compare: examinePeerPort, Kinds: []Kind{
		{ID: noListener, noun: "port", Meaning: "No rdma_cm listener has the port of --peer."},
	}}
}

func examinePeerPort(e *exam) {
	if e.Peer.Port() == 0 || len(e.hosts) == 0 {
		return
	}
	what, addr := "whether anything listens on "+e.Peer.String(), e.Peer.Addr()
	var from *host
	if len(e.hosts) == 1 {
		from = e.hosts[0]
	}
	server := e.ownerOf(addr, from)
	if server == nil {
		e.skip(nil, what, "that host's state is not at hand: give its dump too")
		return
	}
	listeners := filter(server.ends, func(l *end) bool { return l.in(ib.CMIDListen) })
	// The IPv6 wildcard takes IPv4 too.
	if slices.ContainsFunc(listeners, func(l *end) bool {
		bound := l.local().Addr()
		return l.local().Port() == e.Peer.Port() && (bound == addr || bound.IsUnspecified() && (bound.Is6() || addr.Is4()))
	}) {
		return
	}
	if !server.seesAllIDs() {
		e.skip(server, what, "not all of its cm_ids are at hand")
		return
	}
	server.found(observation{
		id: noListener, severity: Error, subject: e.Peer.String(),
		summary:  fmt.Sprintf("Nothing listens on %s, so a request is rejected with reason 8.", e.Peer),
		evidence: append([]string{fmt.Sprintf("%s has %s", server.name, text.Count(len(listeners), "rdma_cm listener"))}, describe(listeners)...),
		fix:      advise("Start the server on that address and port, or connect to the one that it has. A TCP listener does not count."),
	})
}
