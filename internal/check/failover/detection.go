package failover

import (
	"fmt"
	"time"

	"rdmascope/internal/check"
	"rdmascope/internal/check/result"
	"rdmascope/internal/driver"
	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/text"
	"rdmascope/internal/workload"
)

// Detection is how fast one connection noticed that its peer was gone.
type Detection struct {
	AckTimeout     ib.AckTimeout `json:"ack_timeout"`
	RetryCount     uint8         `json:"retry_count"`
	NominalSeconds float64       `json:"nominal_seconds"`
	BoundSeconds   float64       `json:"bound_seconds"`
	// MeasuredSeconds counts from the first send that went unanswered. It is absent if no error came.
	MeasuredSeconds opt.Value[float64] `json:"measured_seconds,omitzero"`
	// Endless is set where the driver is known to resend forever, and did.
	Endless bool `json:"endless,omitempty"`
}

// timers are the settings of a QP that decide when it gives up on its peer.
type timers struct {
	ackTimeout ib.AckTimeout
	retryCount uint8
}

// settingsToTest differ in both numbers and from every default, so that one which is ignored shows. On rxe the first
// timeout can come early, because its timer may be running already. So each has a short timeout or many retries.
func settingsToTest() []timers { return []timers{{14, 6}, {15, 2}, {16, 6}, {14, 7}} }

func (s timers) String() string {
	return fmt.Sprintf("ACK timeout %d, retry count %d", s.ackTimeout, s.retryCount)
}

func (s timers) nominal() time.Duration {
	nominal, _ := s.ackTimeout.Detection(s.retryCount)
	return nominal
}

// standard decides whether a dead peer was noticed in time.
type standard struct {
	driver *driver.Driver
	// maxDetect, if not 0, replaces the bound that each setting promises.
	maxDetect time.Duration
}

// bound allows a soft device the coarseness of the kernel's timers, and an adapter the factor of 4 that InfiniBand does.
func (st standard) bound(s timers) time.Duration {
	const delivery = 250 * time.Millisecond
	switch {
	case st.maxDetect > 0:
		return st.maxDetect
	case st.driver.KernelAckTimer:
		return s.nominal()*115/100 + delivery
	}
	return 4*s.nominal() + delivery
}

// longestWait is well past the nominal times, so that an error that is merely late can be measured.
func (st standard) longestWait(settings []timers) (wait time.Duration) {
	for _, s := range settings {
		wait = max(wait, st.bound(s), s.nominal()+time.Second)
	}
	return wait
}

// judge returns no problem if the connection ended as it should.
func (st standard) judge(s timers, c workload.Connection, waited time.Duration) (Detection, *result.Problem) {
	nominal, bound := s.nominal(), st.bound(s)
	d := Detection{AckTimeout: s.ackTimeout, RetryCount: s.retryCount, NominalSeconds: nominal.Seconds(), BoundSeconds: bound.Seconds()}
	problem := func(expected, seen string, args ...any) *result.Problem {
		return new(check.Problemf(fmt.Sprintf("with %s, %s", s, expected), "with %s, %s", s, fmt.Sprintf(seen, args...)))
	}
	inTime := fmt.Sprintf("a dead peer is noticed within %s (nominal %s)", text.Duration(bound), text.Duration(nominal))
	switch failure := c.Failure; {
	case failure == nil || failure.Cause == workload.Stopped && c.FailedAfter < nominal:
		return d, new(check.Problemf("the cut stops the traffic", "writes went on completing after the link was cut"))
	case failure.Cause == workload.Stopped && st.driver.RetriesForever(s.retryCount):
		d.Endless = true
		return d, nil
	case failure.Cause == workload.Stopped:
		return d, problem(inTime, "no error came in the %s after the link was cut", text.Duration(waited))
	case failure.Completion != ib.WCRetryExceeded:
		return d, problem("a write to a dead peer ends with "+ib.WCRetryExceeded.String(), "a write to a dead peer ended with the wrong error: %v", failure)
	}
	d.MeasuredSeconds = opt.Of(c.FailedAfter.Seconds())
	timeout, _ := s.ackTimeout.Duration()
	// An adapter that adapts its timeouts may rightly be early.
	if least := (nominal - timeout) * 3 / 4; st.driver.KernelAckTimer && c.FailedAfter < least {
		return d, problem("a connection holds out for at least "+text.Duration(least),
			"a connection gave up after only %s (nominal %s)", text.Duration(c.FailedAfter), text.Duration(nominal))
	}
	if c.FailedAfter > bound {
		return d, problem(inTime, "noticing a dead peer took %s, but may take at most %s", text.Duration(c.FailedAfter), text.Duration(bound))
	}
	return d, nil
}

func (st standard) describe(d Detection) string {
	switch {
	case d.MeasuredSeconds.OK:
		return text.Duration(time.Duration(d.MeasuredSeconds.V * float64(time.Second)))
	case d.Endless:
		return fmt.Sprintf("never: %s takes a retry count of %d as endless", st.driver.Name, d.RetryCount)
	}
	return "no error"
}
