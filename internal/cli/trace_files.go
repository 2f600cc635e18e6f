package cli

import (
	"errors"
	"net/netip"

	"github.com/spf13/cobra"

	"rdmascope/internal/diagnose"
	"rdmascope/internal/event"
	"rdmascope/internal/input"
	"rdmascope/internal/report/connreport"
	"rdmascope/internal/timeline/conn"
)

func warnAll(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		warnf(cmd, "%s", warning)
	}
}

// reportFiles converts the files that were read for a JSON document or a page.
func reportFiles(files []input.File) (converted []connreport.File) {
	for _, f := range files {
		converted = append(converted, connreport.File{Name: f.Name, Format: f.Format, Events: f.Events, Unreadable: f.Unreadable})
	}
	return converted
}

// recordedQPs reads what --recording names.
func recordedQPs(cmd *cobra.Command, names ...string) ([]*conn.QP, error) {
	qps, warnings, err := diagnose.RecordedQPs(cmd.Context(), names, cmd.InOrStdin())
	warnAll(cmd, warnings)
	return qps, err
}

// printEvents prints the decoded events of files.
func printEvents(cmd *cobra.Command, names []string, asJSON bool, filter conn.Filter, wanted func(event.Kind) bool) error {
	stream := connreport.NewStream(cmd.OutOrStdout(), asJSON)
	warnings, err := diagnose.Events(cmd.Context(), names, cmd.InOrStdin(), filter, func(e *event.Event) {
		if e.Kind == event.Lost {
			stream.Lost(e)
		} else if wanted(e.Kind) {
			stream.Event(e)
		}
	})
	if err == nil {
		err = stream.Flush()
	}
	warnAll(cmd, warnings)
	return err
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
