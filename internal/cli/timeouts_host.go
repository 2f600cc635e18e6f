package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"rdmascope/internal/collect"
	"rdmascope/internal/ib"
	"rdmascope/internal/linux/sysfs"
	"rdmascope/internal/live"
	"rdmascope/internal/record"
	"rdmascope/internal/report"
	"rdmascope/internal/report/timerreport"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline/conn"
	"rdmascope/internal/timers"
)

// observe takes a snapshot, and the settings of its QPs where they can be had. unobserved says why they cannot.
func (t *timeoutsCommand) observe(cmd *cobra.Command) (s *snapshot.Snapshot, seen []*conn.QP, unobserved, err error) {
	options := collect.Options{Parts: collect.Attributes | collect.Processes, Kinds: []snapshot.Kind{snapshot.KindQP, snapshot.KindCMID}, PID: t.pid}
	if t.recording != "" {
		var builder conn.Builder
		if _, err := readInputs(cmd, []string{t.recording}, builder.Begin, builder.Add); err != nil {
			return nil, nil, nil, err
		}
		seen = builder.Finish().QPs
	}
	if t.recording != "" || t.noProbes || cmd.Flags().Changed("from") {
		s, err = t.look.load(cmd, options)
		return s, seen, nil, err
	}
	tracker := conn.QPTracker{Queried: func(q *conn.QP) { seen = append(seen, q) }}
	session := newSession(cmd)
	unobserved = session.Start(record.Options{Probes: record.QPQueries, Each: tracker.Add}, live.QPProbes)
	s, err = t.look.load(cmd, options)
	if unobserved == nil {
		err = errors.Join(err, session.Close())
	}
	if err != nil {
		return nil, nil, nil, err
	}
	for _, q := range seen {
		if device := s.Device(q.Device); device != nil {
			timers.DoubtZero(q, device.Driver)
		}
	}
	return s, seen, unobserved, nil
}

func (t *timeoutsCommand) list(cmd *cobra.Command, _ []string) error {
	s, seen, unobserved, err := t.observe(cmd)
	if err != nil {
		return err
	}
	connections := slices.DeleteFunc(timers.Connections(s, seen), func(c *timers.Connection) bool { return t.pid != 0 && c.Owner.PID != t.pid })
	document := timeoutsDocument{Schema: report.Schema, Connections: []timerreport.Connection{}}
	if t.pid != 0 {
		if document.Libraries, err = t.libraries(cmd, s, connections); err != nil {
			return err
		}
	}
	if unobserved != nil && len(connections) > 0 && !errors.Is(unobserved, record.ErrNoTimers) {
		warnf(cmd, "nothing was observed, so only defaults are known: %v", unobserved)
	}
	status := warnMissing(cmd, s, query.Link{}, snapshot.ObjectSource(snapshot.KindQP), snapshot.ObjectSource(snapshot.KindCMID))
	out := cmd.OutOrStdout()
	if t.look.JSON {
		for _, c := range connections {
			document.Connections = append(document.Connections, timerreport.ConnectionOf(c))
		}
		err = report.WriteJSON(out, document)
	} else {
		err = writeTimeouts(out, document.Libraries, connections, len(s.Devices))
	}
	if err != nil {
		return err
	}
	return status
}

func writeTimeouts(out io.Writer, libraries []timerreport.Calculation, connections []*timers.Connection, devices int) error {
	for _, library := range libraries {
		if err := library.Write(out); err != nil {
			return err
		}
		fmt.Fprintln(out)
	}
	if len(connections) > 0 {
		return timerreport.WriteHost(out, connections)
	}
	_, err := fmt.Fprintf(out, "no connections on %s\n", text.Count(devices, "RDMA device"))
	return err
}

func (t *timeoutsCommand) libraries(cmd *cobra.Command, s *snapshot.Snapshot, connections []*timers.Connection) ([]timerreport.Calculation, error) {
	process := s.Process(t.pid)
	if process == nil {
		return nil, fmt.Errorf("there is no process %d", t.pid)
	} else if process.Environment == nil {
		return nil, fmt.Errorf("cannot read the environment of process %d: run this as its user, or with sudo", t.pid)
	}
	driver := ""
	if len(connections) > 0 {
		driver = connections[0].Driver
	}
	calculations := []timerreport.Calculation{}
	for _, library := range timers.Libraries(process.Environment, process.Libraries) {
		calculations = append(calculations, timerreport.CalculateLibrary(library, driver))
	}
	if len(calculations) == 0 {
		warnf(cmd, "process %d has neither the libraries nor the variables of NCCL or UCX", t.pid)
	}
	return calculations, nil
}

func (t *timeoutsCommand) runWatch(cmd *cobra.Command, command []string) error {
	session, sys, filter := newSession(cmd), sysfs.New("/sys"), conn.Filter{PID: int32(t.pid)}
	var failure error
	tracker := conn.QPTracker{Changed: func(q *conn.QP) {
		// A QP has its timers once it is ready to send. One that only receives never gets that far.
		ready := q.State.V >= ib.QPStateRTS || q.Type == ib.QPTypeXRCTarget
		if failure == nil && (ready || q.Refused != nil) && filter.MatchesQP(q) {
			if failure = t.printQP(cmd.OutOrStdout(), q, sys.Driver(q.Device)); failure != nil {
				session.Interrupt()
			}
		}
	}}
	options := record.Options{Probes: record.QPChanges, Processes: t.pid != 0, Each: tracker.Add}
	if err := session.Start(options, live.QPProbes); err != nil {
		return err
	}
	if len(command) == 0 {
		cmd.PrintErrln("watching QPs being set up; Ctrl-C stops")
	}
	status, err := session.Wait(until(cmd, t.duration, command, t.look.JSON))
	err = errors.Join(err, session.Close())
	if lost := session.Lost(); lost > 0 {
		warnf(cmd, "%s lost, so QPs may be missing", text.Count(int(lost), "event"))
	}
	return exitStatus(status).orError(errors.Join(err, live.IgnoreClosedPipe(failure)))
}

func (t *timeoutsCommand) printQP(out io.Writer, q *conn.QP, driver string) error {
	if !t.look.JSON {
		_, err := io.WriteString(out, timerreport.Line(q, driver))
		return err
	}
	return json.NewEncoder(out).Encode(struct {
		Schema int `json:"schema"`
		timerreport.QP
	}{report.Schema, timerreport.QPOf(q, driver)})
}
