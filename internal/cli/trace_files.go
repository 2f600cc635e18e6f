package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"

	"github.com/spf13/cobra"

	"rdmascope/internal/event"
	"rdmascope/internal/input"
	"rdmascope/internal/input/tracetext"
	"rdmascope/internal/logs"
	"rdmascope/internal/report/connreport"
	"rdmascope/internal/timeline/conn"
)

// inputs is what reading some traces and captures came to.
type inputs struct {
	files    []connreport.File
	warnings []string
	lost     event.Loss
	mads     int
}

func (in *inputs) warn(cmd *cobra.Command, text string) {
	in.warnings = append(in.warnings, text)
	warnf(cmd, "%s", text)
}

func (in *inputs) withoutConnections() string {
	if in.mads > 0 {
		return `the input shows no connection; "rdmascope mad" shows its management datagrams`
	}
	return "the input has RDMA events or packets, but no management datagram and no connection"
}

// readInputs fails if no file has an RDMA event. One empty file among others is worth only a warning: the silent end
// of a failed connection has nothing to show.
func readInputs(cmd *cobra.Command, names []string, begin func(name string), sink event.Sink) (*inputs, error) {
	return readInputsAndLogs(cmd, names, begin, sink, nil)
}

// readInputsAndLogs gives the rest of each text to log, unless that is nil. A file with errors in it is not empty.
func readInputsAndLogs(cmd *cobra.Command, names []string, begin func(name string), sink event.Sink, log *logs.Reader) (*inputs, error) {
	in := &inputs{}
	var empty []string
	for _, name := range names {
		label := name
		if name == "-" {
			label = "standard input"
		}
		begin(label)
		var lines tracetext.LineSink
		logged := 0
		if log != nil {
			log.Begin(label)
			lines, logged = log.Add, log.Found()
		}
		summary, err := readInput(cmd, name, lines, func(e *event.Event) {
			if e.Kind == event.Lost {
				in.lost.Add(event.LossOf(e))
			} else if e.Kind.IsMAD() {
				in.mads++
			}
			sink(e)
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", label, err)
		}
		for _, warning := range summary.Warnings {
			in.warn(cmd, label+": "+warning)
		}
		if summary.Events == 0 && (log == nil || log.Found() == logged) {
			empty = append(empty, fmt.Sprintf("%s: no RDMA events (read as %s)", label, summary.Format))
			if log != nil && summary.Format == "text" {
				empty[len(empty)-1] += ", and no RDMA errors as a log has them"
			}
		}
		in.files = append(in.files, connreport.File{Name: label, Format: summary.Format, Events: summary.Events, Unreadable: summary.Unreadable})
	}
	if len(empty) == len(names) {
		for _, text := range empty[1:] {
			warnf(cmd, "%s", text)
		}
		return nil, fmt.Errorf(`%s: record some with "rdmascope trace -o FILE", or capture UDP port 4791`, empty[0])
	}
	for _, text := range empty {
		in.warn(cmd, text)
	}
	if in.lost.Events > 0 {
		in.warn(cmd, connreport.LossText(in.lost)+" while recording, so steps may be missing")
	}
	return in, nil
}

func readInput(cmd *cobra.Command, name string, lines tracetext.LineSink, sink event.Sink) (input.Summary, error) {
	r := cmd.InOrStdin()
	if name != "-" {
		f, err := os.Open(name)
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			return input.Summary{}, pathError.Err // the caller names the file
		}
		defer f.Close()
		r = f
	}
	// Reading has nothing to tidy up, so the first interrupt ends it.
	type result struct {
		summary input.Summary
		err     error
	}
	done := make(chan result, 1)
	go func() {
		summary, err := input.ReadMixed(r, sink, lines)
		done <- result{summary, err}
	}()
	select {
	case r := <-done:
		return r.summary, r.err
	case <-cmd.Context().Done():
		return input.Summary{}, errors.New("interrupted")
	}
}

// printEvents prints the decoded events of files.
func printEvents(cmd *cobra.Command, names []string, asJSON bool, filter conn.Filter, wanted func(event.Kind) bool) error {
	stream := connreport.NewStream(cmd.OutOrStdout(), asJSON)
	var live conn.Live
	_, err := readInputs(cmd, names, func(string) { live = conn.Live{} }, func(e *event.Event) {
		if filter != (conn.Filter{}) {
			live.Add(e)
		}
		if e.Kind == event.Lost {
			stream.Lost(e)
		} else if (wanted(e.Kind) || e.Kind.IsRPC() && wanted(event.Other)) && filter.MatchesEvent(e, live.Latest()) {
			stream.Event(e)
		}
	})
	if err != nil {
		return err
	}
	return stream.Flush()
}

func addFilterFlags(cmd *cobra.Command, f *conn.Filter) {
	flags := cmd.Flags()
	flags.StringVar(&f.Device, "device", "", "only connections on this RDMA `device`")
	flags.Func("address", "only connections with this IP `address`, or one in this prefix, at either end", func(text string) (err error) {
		if address, err := netip.ParseAddr(text); err == nil {
			address = address.Unmap().WithZone("")
			f.Address = netip.PrefixFrom(address, address.BitLen())
			return nil
		}
		if f.Address, err = netip.ParsePrefix(text); err != nil {
			return errors.New("it takes an address such as 192.0.2.1, or a prefix such as 192.0.2.0/24")
		}
		return nil
	})
	flags.Uint16Var(&f.Port, "port", 0, "only connections with this `port` at either end")
	flags.Int32Var(&f.PID, "pid", 0, "only connections for which this process or thread `id` acted")
	flags.BoolVar(&f.Failed, "failed", false, "only connections that failed, did not finish or ended abnormally")
}
