package check

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/check/baseline"
	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/workload"
	"rdmascope/internal/workload/agent"
)

// wantProblem takes an empty text for none.
func wantProblem(t *testing.T, name string, problems []Problem, says string) {
	t.Helper()
	if text := fmt.Sprint(problems); (len(problems) == 0) != (says == "") || !strings.Contains(text, says) {
		t.Errorf("%s: got %s, want %q", name, text, says)
	}
}

func reading(rises map[string]int64) []baseline.PortCounters {
	port := baseline.PortCounters{Port: "mlx5_0/1"}
	for _, c := range allCounters() {
		if rises[c.String()] != gone {
			port.Counters = append(port.Counters, snapshot.Counter{Group: c.group, Name: c.message, Value: opt.Of(uint64(100 + rises[c.String()]))})
		}
	}
	return []baseline.PortCounters{port}
}

const gone = 1 << 40

func TestCounterVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		rises  map[string]int64
		says   string
		others bool
	}{
		"just the workload":   {rises: map[string]int64{"cm_tx_msgs.req": 1}},
		"ten retries":         {rises: map[string]int64{"cm_tx_msgs.req": 11, "cm_tx_retries.req": 10}},
		"other programs":      {rises: map[string]int64{"cm_tx_msgs.req": 2}, others: true},
		"all zero":            {says: "cm_tx_msgs.req.delta=0"},
		"eleven retries":      {rises: map[string]int64{"cm_tx_msgs.req": 12, "cm_tx_retries.req": 11}, says: "--max-retries"},
		"eleven duplicates":   {rises: map[string]int64{"cm_tx_msgs.req": 1, "cm_rx_msgs.apr": 11, "cm_rx_duplicates.apr": 11}, says: "--max-duplicates"},
		"one went back":       {rises: map[string]int64{"cm_tx_msgs.req": 1, "cm_rx_msgs.lap": -1}, says: "cm_rx_msgs.lap.delta=-1"},
		"one has disappeared": {rises: map[string]int64{"cm_tx_msgs.req": 1, "cm_rx_msgs.lap": gone}, says: "cannot be read any more"},
	} {
		tr := &trial{runner: &runner{Options: DefaultOptions()}, dir: t.TempDir()}
		tr.judgeCounters(reading(nil), reading(c.rises), caused{"mlx5_0/1": {{snapshot.CMTxMsgs, "req"}: 1}})
		wantProblem(t, name, tr.Problems, c.says)
		if tr.Counters[0].OtherTraffic != c.others {
			t.Errorf("%s: other traffic is %v", name, !c.others)
		}
	}
}

func TestDetectionVerdicts(t *testing.T) {
	ended := func(cause workload.Cause, status ib.WCStatus, after time.Duration) workload.Connection {
		return workload.Connection{Failure: &workload.Failure{Cause: cause, Completion: status, Text: "flushed"}, FailedAfter: after}
	}
	noticed := func(after time.Duration) workload.Connection {
		return ended(workload.FailedOperation, ib.WCRetryExceeded, after)
	}
	never := ended(workload.Stopped, 0, 3*time.Second)
	for name, c := range map[string]struct {
		retries uint8
		story   workload.Connection
		isRXE   bool
		says    string
	}{
		"in time":                   {3, noticed(1100 * time.Millisecond), true, ""},
		"late":                      {3, noticed(2100 * time.Millisecond), true, "it took 2.10 s"},
		"too soon on rxe":           {3, noticed(270 * time.Millisecond), true, "holds out"},
		"early on an adapter":       {3, noticed(270 * time.Millisecond), false, ""},
		"never":                     {3, never, true, "no error came"},
		"rxe's endless 7":           {7, never, true, ""},
		"an adapter's endless 7":    {7, never, false, "no error came"},
		"the cut did nothing":       {7, ended(workload.Stopped, 0, time.Millisecond), true, "the cut stops the traffic"},
		"another error than status": {3, ended(workload.FailedOperation, ib.WCFlushed, time.Second), true, "RETRY_EXC_ERR"},
	} {
		var problems []Problem
		if _, problem := judgeDetection(timers{16, c.retries}, c.story, 2*time.Second, 3*time.Second, c.isRXE); problem != (Problem{}) {
			problems = append(problems, problem)
		}
		wantProblem(t, name, problems, c.says)
	}
}

func TestDestroyPolicy(t *testing.T) {
	both := workload.Heard{DeviceRemoval: true, DeviceFatal: true}
	holder := func(heard workload.Heard, call string, errno unix.Errno, pinned uint64) *agent.Released {
		return &agent.Released{Heard: heard, Pinned: pinned, Calls: []workload.Destroyed{{Call: "ibv_dealloc_pd"}, {Call: call, Errno: errno}}}
	}
	for name, c := range map[string]struct {
		detaches         bool
		holder           *agent.Released
		strict, tolerate string
	}{
		"clean":                      {true, holder(both, "ibv_destroy_qp", 0, 0), "", ""},
		"blocked, and heard nothing": {false, holder(workload.Heard{}, "ibv_destroy_qp", 0, 0), "", ""},
		"EIO":                        {true, holder(both, "ibv_destroy_qp", unix.EIO, 0), "ibv_destroy_qp EIO", ""},
		"another error":              {true, holder(both, "ibv_destroy_qp", unix.EBUSY, 0), "EBUSY", "EBUSY"},
		"EIO from closing":           {true, holder(both, workload.CloseDevice, unix.EIO, 0), "ibv_close_device", "ibv_close_device"},
		"EIO from a channel":         {true, holder(both, workload.DestroyChannel, unix.EIO, 0), "comp_channel", "comp_channel"},
		"EIO, and memory remains":    {true, holder(both, "ibv_dereg_mr", unix.EIO, 4096), "still pinned", "still pinned"},
		"EIO, and not detached":      {false, holder(both, "ibv_destroy_qp", unix.EIO, 0), "EIO", "EIO"},
		"no fatal event":             {true, holder(workload.Heard{DeviceRemoval: true}, "ibv_destroy_qp", 0, 0), "DEVICE_FATAL", "DEVICE_FATAL"},
	} {
		for policy, says := range map[DestroyPolicy]string{Strict: c.strict, Tolerate: c.tolerate} {
			problems, ignored := judgeUnplug(Unplug{Detaches: c.detaches, Holder: c.holder}, policy)
			wantProblem(t, name+", "+string(policy), problems, says)
			if (len(ignored) > 0) != (name == "EIO" && policy == Tolerate) {
				t.Errorf("%s, %s: ignored %v", name, policy, ignored)
			}
		}
	}
}

func TestTallyKeepsTheFirstFailure(t *testing.T) {
	r := Report{Status: Skip}
	for i, status := range []Status{Skip, Pass, Fail, Pass, Fail, Skip} {
		r.Add(Result{Name: "trace", Status: status, Round: i + 1})
	}
	if got := r.Checks[0]; r.Status != Fail || !got.Flaky || got.Round != 3 || got.Passed != 2 || fmt.Sprint(got.FailedRounds) != "[3 5]" {
		t.Errorf("got %+v", r)
	}
}
