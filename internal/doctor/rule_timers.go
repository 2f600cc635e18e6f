package doctor

import (
	"fmt"
	"strconv"
	"time"

	"rdmascope/internal/ib"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline/conn"
)

const (
	timeoutInfinite ID = "timeout-infinite"
	timeoutLong     ID = "timeout-long"
)

func timersRule() *Rule {
	return &Rule{Number: 12, Name: "timers", Title: "Timers", examine: examineTimers, compare: examineRecordedTimers, Kinds: []Kind{
		{ID: timeoutInfinite, noun: "setting", Meaning: "A dead peer is never noticed."},
		{ID: timeoutLong, noun: "setting", Meaning: "A dead peer is noticed only after a long time."},
	}}
}

// longDetection is above the defaults of NCCL (20 and 7: 34 s) and of rdma_cm; notableDetection is below them.
const longDetection, notableDetection = time.Minute, 15 * time.Second

func timerObservation(who string, detection time.Duration) (o observation, notable bool) {
	if detection == ib.Forever {
		return observation{id: timeoutInfinite, severity: Warning, summary: fmt.Sprintf("A dead peer is never noticed by %s.", who)}, true
	}
	return observation{
		id: timeoutLong, severity: severityIf(detection > longDetection, Warning, Info),
		summary: fmt.Sprintf("A dead peer is noticed by %s only after %s.", who, text.Duration(detection)),
	}, detection > notableDetection
}

func examineTimers(h *host) {
	for _, v := range h.views {
		examineNCCLTimer(v)
	}
	for _, t := range h.Transports {
		if t.Kind == "nvme-controller" && t.Attrs["kato"] == "0" {
			o, _ := timerObservation("the idle NVMe controller "+t.Name, ib.Forever)
			o.subject, o.variant, o.evidence = t.Name, "nvme", []string{t.Name + ": kato 0"}
			o.fix = advise("Connect with a keep-alive: nvme connect --keep-alive-tmo 5.")
			h.found(o)
		}
	}
}

func examineNCCLTimer(v *view) {
	timeout, err := strconv.ParseUint(v.Environment["NCCL_IB_TIMEOUT"], 10, 8)
	if err != nil {
		return
	}
	retries, err := strconv.ParseUint(v.Environment["NCCL_IB_RETRY_CNT"], 10, 3)
	if err != nil {
		retries = ib.MaxRetryCount
	}
	detection, finite := ib.AckTimeout(timeout).Detection(uint8(retries))
	if !finite || timeout > uint64(ib.MaxAckTimeout) {
		detection = ib.Forever
	}
	if o, notable := timerObservation(v.name, detection); notable {
		o.subject, o.pid, o.variant = v.name, v.PID, fmt.Sprint(timeout)
		o.evidence = []string{fmt.Sprintf("%s has NCCL_IB_TIMEOUT=%d, with retry count %d", v.name, timeout, retries)}
		o.fix = advise("Start the job with a shorter timeout: 18 gives 8.6 s.").run("export NCCL_IB_TIMEOUT=18")
		v.host.found(o)
	}
}

func examineRecordedTimers(e *exam) {
	if len(e.Recorded) == 0 {
		e.skip(nil, "the ACK timeout and retry count of each QP", "netlink does not give them: see --recording")
	}
	for _, q := range e.Recorded {
		driver := e.driverOf(q)
		detection, known := q.Settings.Detection(driver).Get()
		o, notable := timerObservation(processName(q.Task.Name, uint32(q.Task.PID)), detection)
		if !known || !notable {
			continue
		}
		timeout, retries := q.Settings.AckTimeout.V, q.Settings.RetryCount.V
		o.subject, o.variant = fmt.Sprintf("%s QP %d", q.Device, q.Number), fmt.Sprint(timeout, retries)
		o.evidence = []string{fmt.Sprintf("%s: ACK timeout %d, retry count %d", o.subject, timeout, retries)}
		o.fix = advise("Set a shorter ACK timeout, such as 17: ibv_qp_attr.timeout, or RDMA_OPTION_ID_ACK_TIMEOUT under rdma_cm.")
		if detection == ib.Forever && timeout != 0 {
			o.severity, o.evidence = Info, append(o.evidence, "rxe takes the usual retry count of 7 as infinite")
			o.fix = advise("Use a retry count of 6 or less on rxe.")
		}
		e.found(nil, o)
	}
}

func (e *exam) driverOf(q *conn.QP) string {
	for _, h := range e.hosts {
		if d := h.Device(q.Device); d != nil {
			return d.Driver
		}
	}
	return ""
}
