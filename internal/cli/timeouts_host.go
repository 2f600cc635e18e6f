package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"rdmascope/internal/collect"
	"rdmascope/internal/linux/sysfs"
	"rdmascope/internal/live"
	"rdmascope/internal/report/timerreport"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
	"rdmascope/internal/timeline/conn"
	"rdmascope/internal/timers"
)

// observe takes a snapshot, and the settings of its QPs from --recording or from probes.
func (t *timeoutsCommand) observe(cmd *cobra.Command) (host live.ObservedHost, err error) {
	load := func() (*snapshot.Snapshot, error) {
		kinds := []snapshot.Kind{snapshot.KindQP, snapshot.KindCMID}
		return t.look.load(cmd, collect.Options{Parts: collect.Attributes | collect.Processes | collect.QPContexts, Kinds: kinds, PID: t.pid})
	}
	if t.recording != "" {
		if host.QPs, err = recordedQPs(cmd, t.recording); err != nil {
			return host, err
		}
	} else if !t.noProbes && !cmd.Flags().Changed("from") {
		return newSession(cmd).ObserveQPs(load)
	}
	host.Snapshot, err = load()
	return host, err
}

func (t *timeoutsCommand) list(cmd *cobra.Command, _ []string) error {
	observed, err := t.observe(cmd)
	if err != nil {
		return err
	}
	host, err := timers.OfHost(observed.Snapshot, observed.QPs, t.pid)
	if err != nil {
		return err
	}
	if t.pid != 0 && len(host.Libraries) == 0 {
		warnf(cmd, "process %d has neither the libraries nor the variables of NCCL or UCX", t.pid)
	}
	for _, unlisted := range query.UnlistedQPs(observed.Snapshot, observed.Snapshot.Devices, t.pid) {
		warnf(cmd, "%s", unlisted)
	}
	if observed.ProbeError != nil && slices.ContainsFunc(host.Connections, (*timers.Connection).NeedsProbes) {
		warnf(cmd, "nothing was observed, so only defaults are known: %v", observed.ProbeError)
	}
	status := warnMissing(cmd, observed.Snapshot, query.Link{}, snapshot.ObjectSource(snapshot.KindQP), snapshot.ObjectSource(snapshot.KindCMID))
	write := timerreport.HostText
	if t.look.JSON {
		write = timerreport.HostJSON
	}
	if err := write(cmd.OutOrStdout(), host); err != nil {
		return err
	}
	return status
}

func (t *timeoutsCommand) runWatch(cmd *cobra.Command, command []string) error {
	sys, write := sysfs.New("/sys"), timerreport.LineText
	if t.look.JSON {
		write = timerreport.LineJSON
	}
	status, err := live.QPWatch{
		PID: t.pid, Until: until(cmd, t.duration, command, t.look.JSON),
		Print: func(q *conn.QP) error { return write(cmd.OutOrStdout(), q, sys.Driver(q.Device)) },
		Started: func() {
			if len(command) == 0 {
				cmd.PrintErrln("watching QPs being set up; Ctrl-C stops")
			}
		},
	}.Run(newSession(cmd))
	return exitStatus(status).orError(err)
}
