package check

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"rdmascope/internal/check/second"
	"rdmascope/internal/ib"
	"rdmascope/internal/lab/wire"
	"rdmascope/internal/linux/hotplug"
	"rdmascope/internal/opt"
	"rdmascope/internal/text"
	"rdmascope/internal/undo"
	"rdmascope/internal/workload"
	"rdmascope/internal/workload/agent"
)

// Detection is how fast one connection noticed that its peer was gone.
type Detection struct {
	AckTimeout     ib.AckTimeout `json:"ack_timeout"`
	RetryCount     uint8         `json:"retry_count"`
	NominalSeconds float64       `json:"nominal_seconds"`
	BoundSeconds   float64       `json:"bound_seconds"`
	// MeasuredSeconds counts from the first send that went unanswered. It is absent if no error came.
	MeasuredSeconds opt.Value[float64] `json:"measured_seconds,omitzero"`
	// Endless is set where the driver is known to resend for ever, and did.
	Endless bool `json:"endless,omitempty"`
}

type timers struct {
	ackTimeout ib.AckTimeout
	retryCount uint8
}

func (s timers) String() string {
	return fmt.Sprintf("ACK timeout %d, retry count %d", s.ackTimeout, s.retryCount)
}

// The settings differ in both numbers and from every default, so that one which is ignored shows. The first timeout can
// come early, as rxe's timer may be running already; so either a timeout is short or there are many.
var failoverSettings = []timers{{14, 6}, {15, 2}, {16, 6}, {14, 7}}

const (
	// measurements is how often a setting may be measured: a busy host makes one late, a regression all.
	measurements = 3
	writeEvery   = 20 * time.Millisecond
)

const noTimersOnIWARP = "iWARP has no ACK timeout, and leaves a dead peer to TCP"

// outage is a way to lose a server.
type outage struct {
	route route
	cut   func() (heal func() error, err error)
	// move, if set, moves the server's address.
	move func() error
}

func checkFailover(t *trial) error {
	if t.Failover.Cut != "" {
		return t.failoverOfPeer()
	}
	_, err := t.withSecondNode(second.ServePing, noTimersOnIWARP, func(node *second.Node) error {
		return t.survive(outage{
			route: toService,
			cut:   func() (func() error, error) { return t.breakLink(wire.LinkChange{Action: wire.LinkCut}) },
			move: func() error {
				_, err := t.order(node, second.TakeOver)
				if err == nil {
					_, err = t.order(node, second.Announce)
				}
				return err
			},
		})
	})
	if errors.Is(err, needsTwoNodes) {
		return needsTwoNodes + ", or give --peer, --cut, --heal, --disruptive and --device"
	}
	return err
}

func (t *trial) failoverOfPeer() error {
	if !t.mayDisrupt() {
		return skip("cutting a link can break other programs' connections: allow it with --disruptive --device DEV")
	}
	routes, err := t.routes(false)
	if err = cmp.Or(err, t.needsRoot()); err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	return t.survive(outage{route: routes[0], cut: func() (func() error, error) {
		heal, err := t.journal.Record(undo.RunCommand(dir, t.Failover.Heal))
		if err == nil {
			err = t.cleanShell(t.Failover.Cut, "cut", nil)
		}
		return heal, err
	}})
}

func (t *trial) survive(o outage) error {
	return t.withAgent(func(child *agent.Child) error {
		first, err := t.connect(child, o.route)
		if err != nil {
			return err
		}
		if !first.AckTimeout.OK {
			return skip(noTimersOnIWARP)
		}
		if err := t.measureDetection(child, o, hotplug.SoftType(first.Device) == "rxe"); err != nil {
			return err
		}
		since, after := time.Now(), "the link was healed"
		if o.move != nil {
			if err := o.move(); err != nil {
				return err
			}
			after = "the server's address began to move to another device"
		}
		if err := t.reconnect(child, o.route, after); err != nil {
			return err
		}
		t.detailf("reconnected %s after %s", text.Duration(time.Since(since)), after)
		t.Summary = "a dead peer was noticed within what each setting promises, and a client reconnected"
		return nil
	})
}

func (t *trial) reconnect(child *agent.Child, r route, after string) error {
	for deadline := time.Now().Add(min(t.Deadline, t.Failover.MaxRecovery)); ; time.Sleep(100 * time.Millisecond) {
		attempt, err := t.attempt(child, agent.Connect{Options: t.connectOptions(r)})
		if failure := attempt.Connection.Failure; err != nil || failure == nil {
			return err
		} else if time.Now().After(deadline) {
			return expect("a client reconnects after "+after, failure)
		}
	}
}

func (t *trial) measureDetection(child *agent.Child, o outage, isRXE bool) error {
	pending := slices.Clone(failoverSettings)
	found, faults := map[timers]Detection{}, map[timers]Problem{}
	for try := 1; try <= measurements && len(pending) > 0; try++ {
		stories, waited, err := t.cutUnderTraffic(child, o, pending, isRXE)
		if err != nil {
			return err
		}
		for i, s := range pending {
			found[s], faults[s] = judgeDetection(s, stories[i], t.detectionBound(s, isRXE), waited, isRXE)
		}
		pending = slices.DeleteFunc(pending, func(s timers) bool { return faults[s] == Problem{} })
		if len(pending) > 0 && try < measurements {
			t.detailf("measured again, after %s: %s", pending[0], faults[pending[0]].Seen)
			if err := t.reconnect(child, o.route, "the link was healed"); err != nil {
				return err
			}
		}
	}
	for _, s := range failoverSettings {
		d, measured := found[s], "no error"
		if d.MeasuredSeconds.OK {
			measured = text.Duration(seconds(d.MeasuredSeconds.V))
		} else if d.Endless {
			measured = "never: rxe takes a retry count of 7 as endless"
		}
		t.Detections = append(t.Detections, d)
		t.detailf("%s: nominal %s, measured %s", s, text.Duration(seconds(d.NominalSeconds)), measured)
		if slices.Contains(pending, s) {
			t.Problems = append(t.Problems, faults[s])
		}
	}
	return nil
}

// detectionBound allows rxe the coarseness of the kernel's timers, and an adapter the factor of 4 that InfiniBand does.
func (t *trial) detectionBound(s timers, isRXE bool) time.Duration {
	const delivery = 250 * time.Millisecond
	nominal, _ := s.ackTimeout.Detection(s.retryCount)
	if isRXE {
		return cmp.Or(t.Failover.MaxDetect, nominal*115/100+delivery)
	}
	return cmp.Or(t.Failover.MaxDetect, 4*nominal+delivery)
}

func (t *trial) cutUnderTraffic(child *agent.Child, o outage, settings []timers, isRXE bool) (stories []workload.Connection, wait time.Duration, err error) {
	for _, s := range settings {
		// Well past the nominal time, so that an error that is merely late can be measured.
		nominal, _ := s.ackTimeout.Detection(s.retryCount)
		wait = max(wait, t.detectionBound(s, isRXE), nominal+time.Second)
	}
	ctx, cancel := t.within(t.Deadline + wait)
	defer cancel()
	for _, s := range settings {
		options := t.connectOptions(o.route)
		options.AckTimeout, options.RetryCount, options.Timeout = opt.Of(s.ackTimeout), s.retryCount, options.Timeout+wait
		options.OnlyWrites, options.Exchanges, options.Interval, options.Size = true, 0, writeEvery, 64
		if err := child.Begin(ctx, options, true); err != nil {
			return nil, 0, err
		}
	}
	heal, err := o.cut()
	if err != nil {
		return nil, 0, err
	}
	t.announce(wait)
	stories, err = child.Collect(ctx, wait)
	return stories, wait, cmp.Or(err, expect("the link can be healed", heal()))
}

// judgeDetection returns the zero Problem if all is well.
func judgeDetection(s timers, story workload.Connection, bound, waited time.Duration, isRXE bool) (Detection, Problem) {
	nominal, _ := s.ackTimeout.Detection(s.retryCount)
	d := Detection{AckTimeout: s.ackTimeout, RetryCount: s.retryCount, NominalSeconds: nominal.Seconds(), BoundSeconds: bound.Seconds()}
	inTime := fmt.Sprintf("with %s, a dead peer is noticed within %s (nominal %s)", s, text.Duration(bound), text.Duration(nominal))
	switch failure := story.Failure; {
	case failure == nil || failure.Cause == workload.Stopped && story.FailedAfter < nominal:
		return d, Problem{Expected: "the cut stops the traffic", Seen: "writes went on completing"}
	case failure.Cause == workload.Stopped && isRXE && s.retryCount == ib.MaxRetryCount:
		d.Endless = true
		return d, Problem{}
	case failure.Cause == workload.Stopped:
		return d, Problem{Expected: inTime, Seen: "no error came in " + text.Duration(waited)}
	case failure.Completion != ib.WCRetryExceeded:
		return d, Problem{Expected: fmt.Sprintf("with %s, a write to a dead peer ends with %s", s, ib.WCRetryExceeded), Seen: failure.Error()}
	}
	d.MeasuredSeconds = opt.Of(story.FailedAfter.Seconds())
	seen := "it took " + text.Duration(story.FailedAfter)
	timeout, _ := s.ackTimeout.Duration()
	// Adapters that adapt their timeouts may rightly be early.
	if least := (nominal - timeout) * 3 / 4; isRXE && story.FailedAfter < least {
		return d, Problem{Expected: fmt.Sprintf("with %s, a connection holds out for at least %s", s, text.Duration(least)), Seen: seen}
	}
	if story.FailedAfter > bound {
		return d, Problem{Expected: inTime, Seen: seen}
	}
	return d, Problem{}
}
