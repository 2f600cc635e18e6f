package connreport

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/opt"
	"rdmascope/internal/timeline/conn"
)

// traceEvent is a record of the Trace Event Format, Perfetto's JSON input. Times are in microseconds.
type traceEvent struct {
	Name     string             `json:"name"`
	Phase    string             `json:"ph"`
	Category string             `json:"cat,omitempty"`
	Time     float64            `json:"ts"`
	Duration opt.Value[float64] `json:"dur,omitzero"`
	Process  int                `json:"pid"`
	Thread   int                `json:"tid"`
	Scope    string             `json:"s,omitempty"`
	Args     map[string]string  `json:"args,omitempty"`
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// WritePerfetto writes a process for each server and a track for each connection: a slice for its whole life, inside
// that one for the time from each message to the next, and instants for all else. It counts the connections that it
// had to leave out for want of times.
func WritePerfetto(w io.Writer, connections []*conn.Connection) (untimed int, err error) {
	out := bufio.NewWriter(w)
	encoder, separator := json.NewEncoder(out), ""
	emit := func(e traceEvent) {
		out.WriteString(separator)
		_ = encoder.Encode(e) // only writing can fail, and Flush reports that
		separator = ","
	}
	out.WriteString(`{"displayTimeUnit":"ms","traceEvents":[` + "\n")
	servers := map[string]int{}
	for _, c := range connections {
		rungs := c.Ladder()
		start := sinceSourceBegan(c)
		if !start.OK || len(rungs) == 0 || !rungs[0].At.OK {
			untimed++
			continue
		}
		server := c.Name(conn.Server)
		if servers[server] == 0 {
			servers[server] = len(servers) + 1
			emit(traceEvent{Name: "process_name", Phase: "M", Process: servers[server], Args: map[string]string{"name": "server " + server}})
		}
		// Perfetto takes a thread whose id is a process's for that process's main thread.
		const firstThread = 1 << 20
		for _, e := range trackOf(c, rungs, start.V) {
			e.Process, e.Thread = servers[server], firstThread+c.ID
			emit(e)
		}
	}
	out.WriteString("]}\n")
	return untimed, out.Flush()
}

func trackOf(c *conn.Connection, rungs []conn.Rung, start time.Duration) []traceEvent {
	end := rungs[len(rungs)-1].At.V
	events := []traceEvent{
		{Name: "thread_name", Phase: "M", Args: map[string]string{"name": fmt.Sprintf("#%d %s", c.ID, c.Name(conn.Client))}},
		{Name: c.Outcome.String(), Phase: "X", Category: "connection", Time: micros(start), Duration: opt.Of(micros(end)), Args: map[string]string{
			"client": c.Name(conn.Client), "server": c.Name(conn.Server), "cause": c.Cause.Summary, "retries": retriesText(c),
		}},
	}
	open, openedAt := -1, time.Duration(0)
	for _, r := range rungs {
		e := traceEvent{Name: rungText(r), Phase: "i", Category: "step", Scope: "t", Time: micros(start + r.At.V), Args: map[string]string{"side": r.Side.String()}}
		if r.IsMessage {
			if open >= 0 {
				events[open].Duration = opt.Of(micros(r.At.V - openedAt))
			}
			e.Phase, e.Category, e.Scope, e.Duration = "X", "message", "", opt.Of(micros(end-r.At.V))
			open, openedAt = len(events), r.At.V
		}
		events = append(events, e)
	}
	return events
}

// sinceSourceBegan puts sources with different clocks side by side.
func sinceSourceBegan(c *conn.Connection) opt.Value[time.Duration] {
	start, source := c.Start()
	if start == event.NoTime {
		return opt.Value[time.Duration]{}
	}
	return opt.Of(max(0, start-source.First))
}
