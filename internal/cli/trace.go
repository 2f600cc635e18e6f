package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"rdmascope/internal/event"
	"rdmascope/internal/record"
	"rdmascope/internal/report/connreport"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline/conn"
	"rdmascope/internal/wholefile"
)

type traceCommand struct {
	output                     string
	duration                   time.Duration
	ring, buffer               byteSize
	filter                     conn.Filter
	events, json, verbs, quiet bool
	noProbes                   bool

	cmd        *cobra.Command
	session    *traceSession
	hasCommand bool
	started    chan struct{}
	stream     *connreport.Stream
	live       conn.Live
	tally      conn.Tally
	seen       int
	// The flight recorder saves on request, and for the last time at the first failure.
	saveRequests   chan os.Signal
	failed, frozen bool
	saveError      error
}

func newTraceCommand() *cobra.Command {
	var t traceCommand
	cmd := &cobra.Command{
		Use:   "trace [-- COMMAND...]",
		Short: "Record this host's RDMA connections, and print each as it turns out",
		Long: `Trace records the kernel's RDMA connection events in a private tracefs instance, until it is interrupted, --duration has
passed or COMMAND has ended. It prints each connection as it turns out, and exits with COMMAND's status. It needs root.

With --ring it is a flight recorder: it keeps only the latest events. SIGUSR1 saves them; the first failure saves them
and ends the trace. Filters choose what is printed and what counts as a failure. The file has every event.`,
		Example: `  rdmascope trace -o client.dat -- rping -c -a 192.0.2.1 -C 1
  rdmascope trace --failed --port 4420
  rdmascope trace --ring 16M -o flight.dat`,
		RunE: t.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&t.output, "output", "o", "", "save the events to `FILE`, in trace.dat format")
	flags.DurationVar(&t.duration, "duration", 0, "stop after this long")
	flags.Var(&t.ring, "ring", "keep only this much of the latest events, such as 16M")
	flags.Var(&t.buffer, "buffer", "the kernel's buffer for each CPU (default: 1M to 8M, by the number of CPUs)")
	flags.BoolVar(&t.events, "events", false, "print decoded events instead of connections")
	flags.BoolVar(&t.verbs, "verbs", false, "also record rdma_core's CQ and MR events")
	flags.BoolVar(&t.noProbes, "no-probes", false, "set no kprobes, and so record no QP settings")
	flags.BoolVar(&t.json, "json", false, "print JSON Lines; COMMAND's output goes to standard error")
	flags.BoolVarP(&t.quiet, "quiet", "q", false, "print only the totals")
	addFilterFlags(cmd, &t.filter)
	cmd.MarkFlagsMutuallyExclusive("events", "failed")
	cmd.MarkFlagsMutuallyExclusive("events", "quiet")
	return cmd
}

func (t *traceCommand) check(args []string) (command []string, err error) {
	stray, command, err := commandAfterDash(t.cmd, args)
	const smallestRing = 16 << 10
	switch {
	case len(stray) > 0:
		return nil, fmt.Errorf(`unexpected %q: put "--" before a command to run, or read a file with "rdmascope explain"`, stray[0])
	case err != nil:
		return nil, err
	case t.duration < 0:
		return nil, errors.New("--duration cannot be negative")
	case t.ring.bytes > 0 && t.ring.bytes < smallestRing:
		return nil, errors.New("--ring needs at least 16K, which holds about three connections")
	case t.ring.bytes > 0 && t.output == "":
		t.output = time.Now().Format("rdmascope-20060102-150405.dat")
	case t.output == "":
		return command, nil
	}
	return command, wholefile.Probe(t.output)
}

func (t *traceCommand) options() record.Options {
	events := slices.Concat(record.Connections(), []record.Selection{{Name: "ib_umad"}}, record.NFS())
	if t.verbs {
		events = append(events, record.Verbs()...)
	}
	if t.buffer.bytes == 0 {
		t.buffer.bytes = record.StormBufferSize()
	}
	probes := record.QPChanges
	if t.noProbes {
		probes = record.NoProbes
	}
	return record.Options{
		Events: events, Probes: probes, BufferSize: t.buffer.bytes, Processes: t.filter.PID != 0,
		Keep: t.output != "", KeepLatest: t.ring.bytes, SpoolDir: os.TempDir(), Each: t.add, Tick: t.tick,
	}
}

func (t *traceCommand) run(cmd *cobra.Command, args []string) error {
	t.cmd = cmd
	command, err := t.check(args)
	if err != nil {
		return err
	}
	t.session, t.hasCommand, t.started = newTraceSession(cmd), len(command) > 0, make(chan struct{})
	defer t.session.stop()
	t.stream, t.live = connreport.NewStream(cmd.OutOrStdout(), t.json), conn.Live{Resolved: t.resolved, Broke: t.broke}
	t.saveRequests = make(chan os.Signal, 1)
	signal.Notify(t.saveRequests, syscall.SIGUSR1)
	if err := t.session.start(cmd, t.options(), "rdma_cma", "rdma_ucm"); err != nil {
		return err
	}
	if err := t.session.recorder.ProbeError; err != nil && !errors.Is(err, record.ErrNoTimers) {
		warnf(cmd, "QP settings are not recorded: %v", err)
	}
	if !t.hasCommand {
		cmd.PrintErrln("tracing RDMA connections; Ctrl-C stops")
	}
	close(t.started)

	status, err := t.session.wait(cmd, t.duration, command, t.json)
	err = errors.Join(err, t.session.finish())
	t.live.Finish()
	err = errors.Join(err, ignoreClosedPipe(t.stream.Flush()))
	t.save()
	cmd.PrintErrf("%s (%s recorded, %d lost)\n", connreport.Totals(t.tally, event.Loss{}), text.Count(t.seen, "event"), t.session.recorder.Lost())
	if t.session.recorder.Lost() > 0 {
		warnf(cmd, "events were lost, so steps may be missing: raise --buffer")
	}
	return status.orError(errors.Join(err, t.saveError))
}

func (t *traceCommand) add(e *event.Event) {
	t.live.Add(e)
	if e.Kind == event.Lost {
		t.stream.Lost(e)
		return
	}
	if t.seen++; t.events && t.filter.MatchesEvent(e, t.live.Latest()) {
		t.stream.Event(e)
	}
}

func (t *traceCommand) resolved(c *conn.Connection) {
	if t.filter.Matches(c) {
		t.tally[c.Outcome]++
		t.show(c, t.stream.Connection)
	}
}

func (t *traceCommand) broke(c *conn.Connection) {
	if t.filter.Matches(c) {
		t.show(c, t.stream.Broke)
	}
}

func (t *traceCommand) show(c *conn.Connection, write func(*conn.Connection)) {
	t.failed = t.failed || c.Outcome.Failed() || c.Ending.Abnormal()
	if !t.events && !t.quiet {
		write(c)
	}
}

func (t *traceCommand) tick(now time.Duration) {
	<-t.started
	t.live.Advance(now)
	if t.stream.Flush() != nil {
		t.session.stop()
	}
	select {
	case <-t.saveRequests:
		t.save()
	default:
	}
	if t.failed && t.ring.bytes > 0 && !t.frozen {
		t.save()
		if t.frozen = t.saveError == nil; !t.hasCommand || !t.frozen {
			t.session.stop()
		}
	}
}

func (t *traceCommand) save() {
	if t.output == "" || t.frozen {
		return
	}
	if t.saveError = wholefile.Write(t.output, 0o666, t.session.recorder.Save); t.saveError == nil {
		t.cmd.PrintErrln("saved " + text.Printable(t.output))
	}
}
