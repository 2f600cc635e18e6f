package cli

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rdmascope/internal/collect"
	"rdmascope/internal/input"
	"rdmascope/internal/input/dumpfile"
	"rdmascope/internal/report/state"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
)

// lookFlags are those of every command that looks at a host, or at what was saved of one.
type lookFlags struct {
	state.Format
	from     string
	exclude  []string
	deadline time.Duration
}

// registerSource adds the flags that say what to read.
func (f *lookFlags) registerSource(cmd *cobra.Command, deadline time.Duration) {
	flags := cmd.Flags()
	flags.StringVar(&f.from, "from", "", "read the dump, sosreport or saved sys/ tree at `PATH`, packed or not, instead of this host")
	flags.StringSliceVar(&f.exclude, "exclude-device", nil, "read nothing from `DEV`; takes a list and shell patterns")
	flags.DurationVar(&f.deadline, "deadline", deadline, "give up on a source that is silent for this long")
}

func (f *lookFlags) register(cmd *cobra.Command, details string) {
	f.registerSource(cmd, collect.DefaultDeadline)
	flags := cmd.Flags()
	flags.BoolVarP(&f.JSON, "json", "j", false, "print JSON")
	flags.BoolVarP(&f.Pretty, "pretty", "p", false, "indent the JSON")
	flags.CountVarP(&f.Details, "details", "d", details)
}

// complete adds the flags to what a command wants read.
func (f *lookFlags) complete(options collect.Options) (collect.Options, error) {
	if f.deadline <= 0 {
		return options, errors.New("--deadline must be above 0")
	}
	for _, pattern := range f.exclude {
		if _, err := path.Match(pattern, ""); err != nil || strings.Contains(pattern, "/") {
			return options, fmt.Errorf("--exclude-device: %q is neither a device's name nor a pattern for one", pattern)
		}
	}
	options.Exclude, options.Deadline = f.exclude, f.deadline
	return options, nil
}

// load takes a snapshot of this host or of --from. Of a dump it decodes only the objects that options names.
func (f *lookFlags) load(cmd *cobra.Command, options collect.Options) (*snapshot.Snapshot, error) {
	return f.loadSelection(cmd, options, dumpfile.Selection{Kinds: options.Kinds})
}

func (f *lookFlags) loadSelection(cmd *cobra.Command, options collect.Options, selection dumpfile.Selection) (s *snapshot.Snapshot, err error) {
	if options, err = f.complete(options); err != nil {
		return nil, err
	}
	if cmd.Flags().Changed("from") {
		var warnings []string
		s, warnings, err = input.OpenOne(cmd.Context(), f.from, input.Options{Stdin: cmd.InOrStdin(), Collect: options, Selection: selection})
		warnAll(cmd, warnings)
	} else {
		s, err = collect.Live(options).Collect(cmd.Context())
	}
	if cmd.Context().Err() != nil {
		return nil, input.ErrInterrupted
	}
	for _, pattern := range f.exclude {
		if err == nil && !slices.ContainsFunc(s.Scope.Excluded, collect.Options{Exclude: []string{pattern}}.Excludes) {
			warnf(cmd, "--exclude-device %s matches no device", pattern)
		}
	}
	return s, err
}

// loadLink is load for one device or port, or all, with a warning about what this view of the host cannot show.
func (f *lookFlags) loadLink(cmd *cobra.Command, link query.Link, options collect.Options) (*snapshot.Snapshot, error) {
	options.Device, options.Port = link.Device, link.Port
	s, err := f.load(cmd, options)
	if err != nil {
		return nil, err
	}
	if s.ExclusiveNetns() {
		warnf(cmd, "devices are exclusive to network namespaces here, and those of other namespaces are hidden; try \"ip netns exec NAME\" or \"nsenter -n\"")
	}
	for _, source := range s.Missing(snapshot.SourceNetlink, snapshot.SourceSysfs) {
		if !s.Scope.Folder || source.Status == snapshot.Failed {
			warnf(cmd, "%s", source)
		}
	}
	if len(s.Devices) == 0 && link.Device == "" && len(s.Scope.Excluded) == 0 {
		warnf(cmd, "there are no RDMA devices")
	}
	return s, link.Check(s)
}

// warnMissing says what is missing from an answer about link, once for each reason.
// If a source failed and left nothing to show, the result is the exit status for that.
func warnMissing(cmd *cobra.Command, s *snapshot.Snapshot, link query.Link, names ...snapshot.SourceName) error {
	var status error
	var reasons []string
	subjects := map[string][]string{}
	for _, source := range s.Missing(names...) {
		if s.Device(source.Subject) == nil || link.Device != "" && source.Subject != link.Device {
			continue
		}
		if source.Status == snapshot.Failed && !source.Partial && source.Name != snapshot.SourceMaxima {
			status = exitTrouble
		}
		if subjects[source.Reason] == nil {
			reasons = append(reasons, source.Reason)
			subjects[source.Reason] = []string{strings.Replace(string(source.Name), "objects-", "", 1)}
		}
		if known := subjects[source.Reason]; !slices.Contains(known[1:], source.Subject) {
			subjects[source.Reason] = append(known, source.Subject)
		} else if strings.HasPrefix(string(source.Name), "objects-") {
			known[0] = "objects"
		}
	}
	for _, reason := range reasons {
		warnf(cmd, "%s of %s: %s", subjects[reason][0], strings.Join(subjects[reason][1:], ", "), reason)
	}
	return status
}

// lookAt wraps a command so that a read which is stuck in the kernel cannot keep it from ending.
func lookAt(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("from") {
			return run(cmd, args)
		}
		return inWorker(cmd, func() error { return run(cmd, args) })
	}
}
