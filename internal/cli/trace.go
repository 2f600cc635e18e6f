package cli

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"rdmascope/internal/event"
	"rdmascope/internal/live"
	"rdmascope/internal/report/connreport"
	"rdmascope/internal/text"
)

type traceCommand struct {
	trace               live.Trace
	duration            time.Duration
	ring, buffer        byteSize
	events, json, quiet bool
}

func newTraceCommand() *cobra.Command {
	var t traceCommand
	cmd := &cobra.Command{
		Use:   "trace [-- COMMAND...]",
		Short: "Record this host's RDMA connections, and print each one's outcome",
		Long: `Trace records the kernel's RDMA connection events in a private tracefs instance, until it is interrupted, --duration has
passed or COMMAND has ended. It prints each connection once its outcome is known, and exits with COMMAND's status. It needs root.

With --ring it is a flight recorder: it keeps only the latest events. SIGUSR1 saves them; the first failure saves them
and ends the trace. Filters choose what is printed and what counts as a failure. The file has every event.`,
		Example: `  rdmascope trace -o client.dat -- rping -c -a 192.0.2.1 -C 1
  rdmascope trace --failed --port 4420
  rdmascope trace --ring 16M -o flight.dat`,
		RunE: t.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&t.trace.Output, "output", "o", "", "save the events to `FILE`, in trace.dat format")
	flags.DurationVar(&t.duration, "duration", 0, "stop after this long")
	flags.Var(&t.ring, "ring", "keep only this much of the latest events, such as 16M")
	flags.Var(&t.buffer, "buffer", "the kernel's buffer for each CPU (default: 1M to 8M, by the number of CPUs)")
	flags.BoolVar(&t.events, "events", false, "print decoded events instead of connections")
	flags.BoolVar(&t.trace.Verbs, "verbs", false, "also record rdma_core's CQ and MR events")
	flags.BoolVar(&t.trace.NoProbes, "no-probes", false, "set no kprobes, and so record no QP settings")
	flags.BoolVar(&t.json, "json", false, "print JSON Lines; COMMAND's output goes to standard error")
	flags.BoolVarP(&t.quiet, "quiet", "q", false, "print only the totals")
	addFilterFlags(cmd, &t.trace.Filter)
	cmd.MarkFlagsMutuallyExclusive("events", "failed")
	cmd.MarkFlagsMutuallyExclusive("events", "quiet")
	return cmd
}

func (t *traceCommand) run(cmd *cobra.Command, args []string) error {
	stray, command, err := commandAfterDash(cmd, args)
	switch {
	case len(stray) > 0:
		return fmt.Errorf(`unexpected %q: put "--" before a command to run, or read a file with "rdmascope explain"`, stray[0])
	case err != nil:
		return err
	case t.duration < 0:
		return errNegativeDuration
	}
	result, err := t.job(cmd, command).Run(newSession(cmd))
	if result == nil {
		return err
	}
	cmd.PrintErrf("%s (%s recorded, %d lost)\n", connreport.Totals(result.Tally, event.Loss{}), text.Count(result.Events, "event"), result.Lost)
	if result.Lost > 0 {
		warnf(cmd, "events were lost, so steps may be missing: raise --buffer")
	}
	return exitStatus(result.Status).orError(err)
}

func (t *traceCommand) job(cmd *cobra.Command, command []string) live.Trace {
	trace := t.trace
	trace.Until, trace.RingSize, trace.BufferSize = until(cmd, t.duration, command, t.json), t.ring.bytes, t.buffer.bytes
	switch {
	case t.events:
		trace.Show = live.ShowEvents
	case t.quiet:
		trace.Show = live.ShowNothing
	}
	saveRequests := make(chan os.Signal, 1)
	signal.Notify(saveRequests, syscall.SIGUSR1)
	trace.SaveRequests, trace.Printer = saveRequests, connreport.NewStream(cmd.OutOrStdout(), t.json)
	trace.Saved = func(path string) { cmd.PrintErrln("saved " + text.Printable(path)) }
	trace.Started = func() {
		if len(command) == 0 {
			cmd.PrintErrln("tracing RDMA connections; Ctrl-C stops")
		}
	}
	return trace
}
