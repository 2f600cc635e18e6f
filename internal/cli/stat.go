package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"rdmascope/internal/collect"
	"rdmascope/internal/monitor"
	"rdmascope/internal/report/state"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/diff"
	"rdmascope/internal/snapshot/query"
)

type statFlags struct {
	lookFlags
	interval seconds
	count    int
}

func newStat() *cobra.Command {
	var flags statFlags
	cmd := &cobra.Command{
		Use:     "stat [show] [link DEV[/PORT]]",
		Aliases: []string{"statistic"},
		Short:   "Show port, hardware and CM counters",
		Long: `Show every counter that a port has, whatever its name. Data counters are in bytes.

With --interval, show the counters that move, with their rates, until Ctrl-C or --count.
From a dump that is the one interval between its two samples.`,
		Example: `  rdmascope stat
  rdmascope stat link mlx5_0/1 --interval 1s`,
		RunE: lookAt(func(cmd *cobra.Command, args []string) error {
			link, err := query.ParseLinkArgs(args)
			if err != nil {
				return err
			}
			if flags.count < 0 || flags.count > 0 && flags.interval == 0 {
				return errors.New("--count takes a number of intervals, and needs --interval")
			}
			options := collect.Options{Parts: collect.Counters, Device: link.Device, Port: link.Port}
			s, err := flags.loadLink(cmd, link, options)
			if err != nil {
				return err
			}
			missing := warnMissing(cmd, s, link, snapshot.SourceCounters)
			switch {
			case flags.interval == 0:
				err = state.Counters(cmd.OutOrStdout(), flags.Format, s, link)
			case flags.from == "":
				err = flags.follow(cmd, link, options, s.Latest())
			case len(s.Samples) < 2:
				err = errors.New("rates need two samples, and this has one: compare it with another by \"rdmascope diff\"")
			default:
				err = state.Rates(cmd.OutOrStdout(), flags.Format, diff.Since(s, link, s.Samples[0]))
			}
			if err != nil {
				return err
			}
			return missing
		}),
	}
	flags.register(cmd, "accepted as in iproute2; all counters are shown anyway")
	cmd.Flags().VarP(&flags.interval, "interval", "i", "show rates over each interval, such as 1s")
	cmd.Flags().IntVarP(&flags.count, "count", "c", 0, "stop after `N` intervals")
	return cmd
}

func (f *statFlags) follow(cmd *cobra.Command, link query.Link, options collect.Options, first *snapshot.Sample) error {
	options, err := f.complete(options)
	if err != nil {
		return err
	}
	return monitor.Intervals(cmd.Context(), collect.Live(options).Collect, first, time.Duration(f.interval), f.count,
		func(s *snapshot.Snapshot, before *snapshot.Sample) error {
			_ = warnMissing(cmd, s, link, snapshot.SourceCounters) // the next interval may be better
			return state.Rates(cmd.OutOrStdout(), f.Format, diff.Since(s, link, before))
		})
}

// seconds is a duration above zero, in which a bare number counts seconds, as it does for vmstat.
type seconds time.Duration

func (s *seconds) Set(word string) error {
	d, err := time.ParseDuration(word)
	if err != nil {
		d, err = time.ParseDuration(word + "s")
	}
	if err != nil || d <= 0 {
		return errors.New("it takes a time above zero, such as 1s or 500ms")
	}
	*s = seconds(d)
	return nil
}

func (s *seconds) String() string {
	if *s == 0 {
		return ""
	}
	return time.Duration(*s).String()
}

func (*seconds) Type() string { return "duration" }
