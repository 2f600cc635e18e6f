package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/ib"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
)

const (
	taskStuck        ID = "task-stuck"
	readHangs        ID = "read-hangs"
	handshakeStalled ID = "handshake-stalled"
	notAccepting     ID = "listener-not-accepting"
	workStalled      ID = "work-stalled"
)

func stuckRule() *Rule {
	return &Rule{Number: 8, Name: "stuck", Title: "Stuck tasks, handshakes and work", examine: examineStuck, Kinds: []Kind{
		{ID: taskStuck, noun: "task", causes: []ID{removalBlocked, firmwareUnhealthy}, Meaning: "A task sleeps uninterruptibly in the RDMA stack, and does not run."},
		{ID: readHangs, noun: "source", causes: []ID{removalBlocked, firmwareUnhealthy, taskStuck}, Meaning: "The kernel or a driver does not answer a query."},
		{ID: handshakeStalled, noun: "peer", causes: pathFaults(notAccepting), Meaning: "A connection's setup does not advance."},
		{ID: notAccepting, noun: "listener", Meaning: "Requests wait at a listener that does not accept them."},
		{ID: workStalled, noun: "peer", causes: pathFaults(receiverNotReady, peerUnresponsive, halfOpen), Meaning: "Posted sends do not complete."},
	}}
}

func examineStuck(h *host) {
	examineTasks(h)
	for _, source := range h.Sources {
		if source.Hung {
			h.found(observation{
				id: readHangs, severity: Error, subject: strings.TrimSpace(string(source.Name) + " " + source.Subject), evidence: []string{source.String()},
				summary: fmt.Sprintf("Reading %s hangs in the kernel.", strings.TrimSpace(string(source.Name)+" "+source.Subject)),
				fix:     advise("Find who holds the lock: \"echo w > /proc/sysrq-trigger\" writes every blocked task to the kernel log."),
			})
		}
	}
	if h.recent.before == nil {
		return
	}
	examineListeners(h)
	examineHandshakes(h)
	examineWork(h)
}

func examineTasks(h *host) {
	if h.lacks("stuck tasks", snapshot.SourceBlocked); h.recent.before == nil {
		return
	}
	for _, t := range h.Latest().Blocked {
		if !slices.ContainsFunc(h.recent.before.Blocked, func(old snapshot.Thread) bool { return old.TID == t.TID && old.Switches == t.Switches }) {
			continue
		}
		frames := each(t.Stack, func(frame string) string {
			function, _, _ := strings.Cut(frame, "+")
			return function
		})
		where := cmp.Or(t.WaitChannel, "the RDMA stack")
		if i := slices.IndexFunc(t.Stack, func(frame string) bool { return snapshot.Thread{Stack: []string{frame}}.InRDMA() }); i >= 0 {
			where = frames[i]
		}
		name := processName(t.Comm, t.TID)
		o := observation{
			id: taskStuck, severity: Error, subject: name, variant: where, summary: fmt.Sprintf("%s is stuck in %s.", name, where),
			evidence: []string{fmt.Sprintf("%s: state D, and has not run for %s", name, h.recent)},
			fix:      advise("No signal ends this wait. If it lasts, it is a kernel or firmware bug: report it with the file from \"rdmascope dump\"."),
		}
		if len(frames) > 0 {
			o.evidence = append(o.evidence, "stack: "+strings.Join(frames[:min(len(frames), 8)], " < "))
		}
		if slices.ContainsFunc(append(frames, where), func(f string) bool { return strings.Contains(f, "destroy_id") }) {
			o.summary = fmt.Sprintf("%s is stuck tearing down a connection, in %s.", name, where)
			o.fix.Advice = "It waits for the last reference to a cm_id, which an unanswered CM message or a running event handler holds. " + o.fix.Advice
		}
		h.found(o)
	}
}

// unaccepted is true of the cm_id that a request made, until the program gives it a QP.
func (e *end) unaccepted() bool {
	return e.stays(ib.CMIDConnect) && e.id.CMID.LQPN.V == 0 && e.id.CMID.PortSpace == ib.PortSpaceTCP
}

// patience makes an error of a wait that has outlasted the first resend of a REQ.
func (h *host) patience(ends []*end) Severity {
	const firstResend = 5 * time.Second
	for _, o := range h.window.before.Device(ends[0].device).Objects[ends[0].id.Kind] {
		if o.ID == ends[0].id.ID && h.window.length() >= firstResend {
			return Error
		}
	}
	return Warning
}

// advancing reports whether handshakes on a device got further, which makes those that wait slow rather than stuck.
func (h *host) advancing(device, counter string) bool {
	return slices.ContainsFunc(h.ports, func(p *port) bool { return p.device.Name == device && len(h.recent.rose(p, counter)) > 0 })
}

func examineListeners(h *host) {
	listeners, accepting := map[uint16]*end{}, map[uint16]bool{}
	var waiting groups[uint16, *end]
	for _, e := range h.ends {
		switch number := e.local().Port(); {
		case e.in(ib.CMIDListen):
			listeners[number] = e
		case e.id != nil && e.unaccepted():
			waiting.add(number, e)
		case e.id != nil && e.id.CMID.LQPN.V != 0 && (e.oldID == nil || e.oldID.CMID.LQPN.V == 0):
			accepting[number] = true
		}
	}
	for number, ends := range waiting.all {
		listener := listeners[number]
		if listener == nil || accepting[number] || !listener.wanted() {
			continue
		}
		o := observation{
			id: notAccepting, severity: h.patience(ends), subject: listener.local().String(), device: ends[0].device,
			summary:  fmt.Sprintf("%s listens on port %d, and has left %s unanswered for %s or more.", listener.owner(), number, text.Count(len(ends), "request"), h.recent),
			evidence: append([]string{listener.String()}, describe(ends)...),
			fix:      advise("The server must read its event channel and call rdma_accept or rdma_reject. See what its threads do: rdmascope dump --pid %d.", listener.pid()),
		}
		if p := h.Process(listener.pid()); p != nil && (&view{Process: *p}).stopped() {
			o.severity, o.evidence = Error, append(o.evidence, listener.owner()+" is stopped (state T)")
			o.fix = advise("The server is stopped by a signal or a debugger: let it go on.").run("kill -CONT %s", p.PID)
		} else if h.advancing(ends[0].device, "cm_tx_msgs/rep") {
			o.severity = Info
		}
		h.found(o)
	}
}

func examineHandshakes(h *host) {
	stalled := h.byPeer(func(e *end) bool {
		return e.stays(ib.CMIDAddrQuery) || e.stays(ib.CMIDRouteQuery) ||
			e.stays(ib.CMIDConnect) && e.qp != nil && e.qp.QP.Type == ib.QPTypeRC && (e.qpStays(ib.QPStateInit) || e.qpStays(ib.QPStateRTR))
	})
	progress := h.byPeer(func(e *end) bool { return e.qpIn(ib.QPStateRTS) && !e.qpStays(ib.QPStateRTS) })
	for peer, ends := range stalled.all {
		o := observation{
			id: handshakeStalled, severity: h.patience(ends), subject: peer.String(), peer: peer, device: ends[0].device, evidence: describe(ends),
			summary: fmt.Sprintf("The setup of %s to %s by %s has not advanced in %s.", text.Count(len(ends), "connection"), ends[0].remote(), ownersOf(ends), h.recent),
			fix:     advise("The request is lost, or the server does not answer it. Run doctor on the peer; \"rdmascope trace\" on both shows which message is missing."),
		}
		if progress.values[peer] != nil || h.advancing(o.device, "cm_rx_msgs/rep") {
			o.severity = Info
		}
		h.found(o)
	}
}

// stalledSends lists the QPs whose send ring holds work and stands still. Only rxe shows that.
func (h *host) stalledSends() []*end {
	if h.recent.before == nil {
		return nil
	}
	type place struct {
		pid     uint32
		address uint64
	}
	type qp struct {
		device string
		number uint32
	}
	before, stalled := map[place]snapshot.Ring{}, map[qp]bool{}
	for _, q := range h.recent.before.Queues {
		before[place{q.PID, q.Address}] = q.Ring
	}
	for _, q := range h.Latest().Queues {
		if q.Role == snapshot.SendRing && q.Outstanding > 0 && q.Consumer.OK && q.Object.OK {
			old := before[place{q.PID, q.Address}]
			stalled[qp{q.Device, q.Object.V}] = old.Outstanding > 0 && old.Consumer == q.Consumer
		}
	}
	// The indexes of a busy ring can come round to where they were; its sequence numbers cannot.
	deaf := filter(h.ports, (*port).deaf)
	return filter(h.ends, func(e *end) bool {
		return e.qpStays(ib.QPStateRTS) && stalled[qp{e.device, e.qp.ID}] && (!e.moved() || slices.ContainsFunc(deaf, e.on))
	})
}

func examineWork(h *host) {
	const what = "work that does not complete"
	for _, d := range h.present() {
		if d.Driver != "rxe" {
			h.skip(what, "only rxe's rings show it", d.Name)
		}
	}
	for _, source := range h.Missing(snapshot.SourceQueues) {
		if source.Subject == "" {
			h.skip(what, "the dump was taken without --queues")
		} else if source.Status == snapshot.Failed {
			h.skip(what, source.Reason, source.Subject)
		}
	}
	var stalled groups[string, *end]
	for _, e := range filter(h.stalledSends(), (*end).wanted) {
		stalled.add(e.remote().Addr().String(), e)
	}
	for _, ends := range stalled.all {
		h.found(observation{
			id: workStalled, severity: Warning, subject: ends[0].remote().Addr().String(), peer: ends[0].remote().Addr(), device: ends[0].device,
			summary:  fmt.Sprintf("Sends of %s have not completed on %s in %s.", ownersOf(ends), text.Count(len(ends), "QP"), h.recent),
			evidence: append(describe(ends), "each send ring holds work; its consumer index and the QP's sequence numbers stand still"),
			fix:      advise("The peer does not acknowledge them. Run doctor there; with an ACK timeout of 0, or rxe's retry count of 7, the wait never ends."),
		})
	}
}
