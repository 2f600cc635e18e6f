package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rdmascope/internal/event"
	"rdmascope/internal/logs"
	"rdmascope/internal/report"
	"rdmascope/internal/report/connreport"
	"rdmascope/internal/report/logreport"
	"rdmascope/internal/report/timerreport"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline"
	"rdmascope/internal/timeline/conn"
	"rdmascope/internal/timeline/outage"
	"rdmascope/internal/wholefile"
)

type explainCommand struct {
	filter            conn.Filter
	connection        int
	code              string
	html, perfetto    string
	json, all, events bool
}

func newExplainCommand() *cobra.Command {
	var x explainCommand
	cmd := &cobra.Command{
		Use:   "explain FILE...",
		Short: "Say what became of each connection in traces and captures, or what the errors in a log mean",
		Long: `Explain gives one row for each connection in the files, failures first, with the cause, the evidence and what to try.

It reads trace.dat, the text of ftrace, trace-cmd report and perf script (also from mail), pcap and pcapng, compressed
or not, and "-" for standard input. Files from both ends of a connection merge into one row. It needs no root and no RDMA.

In logs of NCCL, UCX, perftest, rping, SPDK and the kernel it names each error, sets the first apart from the flushes that
follow, and lists the likely causes with the commands that tell them apart. --code looks up one code.`,
		Example: `  rdmascope explain client.dat server.dat
  rdmascope explain --connection 3 capture.pcap
  perf script | rdmascope explain --html report.html -
  dmesg | rdmascope explain slurm-4711.out -
  rdmascope explain --code "wc 12"`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !cmd.Flags().Changed("code") {
				return errors.New(`name a trace, capture or log, or "-" for standard input`)
			}
			return nil
		},
		RunE: x.run,
	}
	flags := cmd.Flags()
	flags.IntVar(&x.connection, "connection", 0, "draw the ladder of the connection with this `ID`")
	flags.StringVar(&x.code, "code", "", `look up a `+"`CODE`"+` such as "wc 12", "rej 8" or "event 7" instead`)
	flags.BoolVar(&x.all, "all", false, "list every connection of a large group")
	flags.BoolVar(&x.events, "events", false, "print the decoded events and packets instead")
	flags.BoolVar(&x.json, "json", false, "print JSON")
	flags.StringVar(&x.html, "html", "", "also write a self-contained page to `FILE`")
	flags.StringVar(&x.perfetto, "perfetto", "", "also write a trace for Perfetto to `FILE`")
	addFilterFlags(cmd, &x.filter)
	for _, other := range []string{"connection", "html", "perfetto", "failed"} {
		cmd.MarkFlagsMutuallyExclusive("events", other)
		cmd.MarkFlagsMutuallyExclusive("code", other)
	}
	cmd.MarkFlagsMutuallyExclusive("code", "events")
	return cmd
}

func (x *explainCommand) run(cmd *cobra.Command, names []string) error {
	if cmd.Flags().Changed("code") {
		return x.lookUp(cmd, strings.Join(append([]string{x.code}, names...), " ")) // the quotes are easily forgotten
	}
	if x.events {
		return printEvents(cmd, names, x.json, x.filter, event.Kind.IsRDMA)
	}
	if err := errors.Join(wholefile.Check(x.html, wholefile.HTML, names...), wholefile.Check(x.perfetto, wholefile.Perfetto, names...), wholefile.Distinct(x.html, x.perfetto)); err != nil {
		return err
	}
	var builder timeline.Builder
	var reader logs.Reader
	in, err := readInputsAndLogs(cmd, names, builder.Begin, builder.Add, &reader)
	if err != nil {
		return err
	}
	t, log := builder.Finish(), reader.Finish()
	connections := slices.DeleteFunc(slices.Clone(t.Connections), func(c *conn.Connection) bool { return !x.filter.Matches(c) })
	oneOnly := cmd.Flags().Changed("connection")
	if oneOnly {
		if x.connection < 1 || x.connection > len(t.Connections) {
			return fmt.Errorf("there is no connection %d: the input has %s, numbered from 1", x.connection, text.Count(len(t.Connections), "connection"))
		}
		connections = t.Connections[x.connection-1:][:1]
	}
	traced := len(t.Connections)+len(t.QPs)+len(t.Outages) > 0
	if log != nil && (x.html != "" || x.perfetto != "" || x.filter != conn.Filter{}) {
		in.warn(cmd, "filters, --html and --perfetto are for connections, and do not apply to the errors in a log")
	}
	if !traced && log == nil {
		in.warn(cmd, in.withoutConnections())
	}
	if err := x.writeFiles(cmd, in, connections); err != nil {
		return err
	}
	qps, outages := x.narrow(t, connections, oneOnly)
	switch out := cmd.OutOrStdout(); {
	case x.json:
		document := connreport.NewDocument(in.files, connections, in.lost, in.warnings, oneOnly)
		document.Log = logreport.LogOf(log)
		for _, q := range qps {
			document.QueuePairs = append(document.QueuePairs, timerreport.QPOf(q, q.Driver()))
		}
		for _, o := range outages {
			document.Outages = append(document.Outages, timerreport.OutageOf(o))
		}
		return report.WriteJSON(out, document)
	case oneOnly:
		return cmp.Or(connreport.WriteLadder(out, connections[0]), timerreport.WriteOutages(out, outages))
	case !traced && log != nil:
		return logreport.Write(out, log)
	default:
		err := cmp.Or(connreport.WriteText(out, connections, in.lost, x.all), timerreport.WriteSettings(out, qps, x.all), timerreport.WriteOutages(out, outages))
		if err != nil || log == nil {
			return err
		}
		fmt.Fprintln(out)
		return logreport.Write(out, log)
	}
}

func (x *explainCommand) lookUp(cmd *cobra.Command, text string) error {
	codes, err := logs.LookUp(text)
	if err != nil {
		return err
	}
	if !x.json {
		return logreport.WriteCodes(cmd.OutOrStdout(), codes)
	}
	document := struct {
		Schema int              `json:"schema"`
		Codes  []logreport.Code `json:"codes"`
	}{Schema: report.Schema}
	for _, code := range codes {
		document.Codes = append(document.Codes, logreport.CodeOf(code, code.Causes()))
	}
	return report.WriteJSON(cmd.OutOrStdout(), document)
}

// narrow gives the QPs and outages that go with the connections shown, and those without a connection that pass the filter.
func (x *explainCommand) narrow(t *timeline.Timeline, connections []*conn.Connection, oneOnly bool) ([]*conn.QP, []*outage.Outage) {
	shown := make(map[*conn.Connection]bool, len(connections))
	for _, c := range connections {
		shown[c] = true
	}
	qps := slices.DeleteFunc(slices.Clone(t.QPs), func(q *conn.QP) bool {
		return !shown[q.Connection()] && (oneOnly || q.Connection() != nil || !x.filter.MatchesQP(q))
	})
	return qps, slices.DeleteFunc(slices.Clone(t.Outages), func(o *outage.Outage) bool {
		return !shown[o.Lost()] && !shown[o.Restored()] && (oneOnly || !o.Matches(x.filter))
	})
}

func (x *explainCommand) writeFiles(cmd *cobra.Command, in *inputs, connections []*conn.Connection) error {
	if x.html != "" {
		if err := wholefile.Write(x.html, 0o666, func(w io.Writer) error { return connreport.WriteHTML(w, in.files, connections, in.warnings) }); err != nil {
			return err
		}
	}
	if x.perfetto == "" {
		return nil
	}
	return wholefile.Write(x.perfetto, 0o666, func(w io.Writer) error {
		untimed, err := connreport.WritePerfetto(w, connections)
		if untimed > 0 {
			warnf(cmd, "%s leaves out %s without times", x.perfetto, text.Count(untimed, "connection"))
		}
		return err
	})
}
