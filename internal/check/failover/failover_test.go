package failover

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"rdmascope/internal/check/checktest"
	"rdmascope/internal/check/result"
	"rdmascope/internal/child"
	"rdmascope/internal/driver"
	"rdmascope/internal/ib"
	"rdmascope/internal/workload"
	"rdmascope/internal/workload/agent"
)

func ended(cause workload.Cause, status ib.WCStatus, after time.Duration) workload.Connection {
	return workload.Connection{Failure: &workload.Failure{Cause: cause, Completion: status, Text: "flushed"}, FailedAfter: after}
}

func noticed(after time.Duration) workload.Connection {
	return ended(workload.FailedOperation, ib.WCRetryExceeded, after)
}

func TestDetectionVerdicts(t *testing.T) {
	never := ended(workload.Stopped, 0, 3*time.Second)
	for name, c := range map[string]struct {
		retries    uint8
		connection workload.Connection
		driver     string
		says       string
	}{
		"in time":                {3, noticed(1100 * time.Millisecond), driver.RXE, ""},
		"late":                   {3, noticed(2100 * time.Millisecond), driver.RXE, "took 2.10 s"},
		"too soon on rxe":        {3, noticed(270 * time.Millisecond), driver.RXE, "gave up after only"},
		"early on an adapter":    {3, noticed(270 * time.Millisecond), "", ""},
		"never":                  {3, never, driver.RXE, "no error came"},
		"rxe's endless 7":        {7, never, driver.RXE, ""},
		"an adapter's endless 7": {7, never, "", "no error came"},
		"the cut did nothing":    {7, ended(workload.Stopped, 0, time.Millisecond), driver.RXE, "writes went on completing"},
		"another error":          {3, ended(workload.FailedOperation, ib.WCFlushed, time.Second), driver.RXE, "the wrong error"},
	} {
		_, problem := standard{driver.Named(c.driver), 2 * time.Second}.judge(timers{16, c.retries}, c.connection, 3*time.Second)
		if (problem == nil) != (c.says == "") || problem != nil && !strings.Contains(problem.Seen, c.says) {
			t.Errorf("%s: got %v, want %q", name, problem, c.says)
		}
	}
}

// lateHost notices a dead peer a second late in so many cuts, and on time afterwards.
func lateHost(t *testing.T, lateCuts int) *checktest.Host {
	h := checktest.NewHost(t)
	var begun []timers
	h.Handlers = []child.Handler{
		agent.Begin.Handle(func(_ context.Context, r agent.BeginRequest) (child.None, error) {
			begun = append(begun, timers{r.Options.AckTimeout.V, r.Options.RetryCount})
			return child.None{}, nil
		}),
		agent.Collect.Handle(func(context.Context, time.Duration) (connections []workload.Connection, err error) {
			for _, s := range begun {
				connections = append(connections, noticed(s.nominal()+time.Duration(min(max(lateCuts, 0), 1))*time.Second))
			}
			begun, lateCuts = nil, lateCuts-1
			return connections, nil
		}),
	}
	return h
}

func TestOnlyALatenessThatRepeatsFails(t *testing.T) {
	h := lateHost(t, 0)
	got := checktest.Measured[Result](h.Run(t, New()).Want(result.Pass).Mentions("move to another device"))
	if steps := strings.Join(h.Peer.Steps, " "); steps != "cut heal take-over announce" || len(got.Detections) != 4 {
		t.Errorf("did %s, and measured %+v", steps, got)
	}
	lateHost(t, 2).Run(t, New()).Want(result.Pass).Mentions("measured again")
	lateHost(t, 3).Run(t, New()).Want(result.Fail, "with ACK timeout 14, retry count 6, noticing a dead peer took")
	lateHost(t, 3).Run(t, New(), "--max-detect=5s").Want(result.Pass)
}

func TestAClientMustReconnect(t *testing.T) {
	h := lateHost(t, 0)
	h.Peer.OnStep = func(step string) error {
		if step == "take-over" {
			h.Connect = func(workload.Options) workload.Connection { return checktest.Failed("no answer") }
			return errors.ErrUnsupported
		}
		return nil
	}
	h.Run(t, New()).Want(result.Fail, "a client could not reconnect", "the link was healed", "no answer")
}
