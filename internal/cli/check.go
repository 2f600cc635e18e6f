package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"rdmascope/internal/check"
	"rdmascope/internal/check/kselftest"
	"rdmascope/internal/lab/wire"
	"rdmascope/internal/report/checkreport"
	"rdmascope/internal/text"
	"rdmascope/internal/workload"
)

// checkFlags are the flags that "check" and "lab check" share.
type checkFlags struct {
	options check.Options
	format  checkreport.Format
	json    bool
}

func newCheckFlags() (*checkFlags, *pflag.FlagSet) {
	c := &checkFlags{options: check.DefaultOptions(), format: checkreport.Text}
	o, f, flags := &c.options, &c.options.Faults, pflag.NewFlagSet("check", pflag.ContinueOnError)
	flags.StringVar(&o.Workload, "workload", "", "your own workload, a shell `command` (default: $CM_WORKLOAD_CMD)")
	flags.StringVar(&o.Recovery, "recovery", "", "the `command` that must succeed after faults (default: $CM_VALIDATE_RECOVERY_CMD)")
	flags.DurationVar(&o.Deadline, "deadline", o.Deadline, "how long a workload may take")
	flags.DurationVar(&o.StepTimeout, "step-timeout", o.StepTimeout, "how long the built-in workload waits for one event")
	flags.BoolVar(&o.Disruptive, "disruptive", false, "allow what can break other programs' connections; needs --device outside the lab")
	flags.IntVar(&o.Rounds, "rounds", 0, "repeat the checks `N` times")
	flags.DurationVar(&o.Duration, "duration", 0, "repeat the checks for this long")
	flags.BoolVar(&o.FailFast, "fail-fast", false, "stop at the first failure")
	flags.StringSliceVar(&o.Require, "require", nil, "fail if the check of this `name` is skipped; also all, or kmemleak")
	flags.Var(oneOf(&c.format, checkreport.Text, checkreport.KTAP, checkreport.JUnit, checkreport.JSON), "format", "the form of the output")
	flags.BoolVar(&c.json, "json", false, "short for --format json")
	flags.StringVar(&o.Out, "out", "", "the `folder` for results and evidence (default: a new one in rdmascope-results)")
	flags.StringVar(&o.Baseline, "baseline", "", "baseline: the --out `folder` of an earlier run, to compare with")
	flags.Uint64Var(&o.MaxRetries, "max-retries", o.MaxRetries, "counters: how far a retry counter may rise")
	flags.Uint64Var(&o.MaxDuplicates, "max-duplicates", o.MaxDuplicates, "counters: how far a duplicate counter may rise")
	flags.DurationVar(&f.RecoveryWait, "recovery-wait", 0, "faults: how long to wait before the recovery workload")
	flags.IntVar(&f.Nth, "nth", 0, "faults: inject only fault `N`, and save its kernel stack")
	flags.StringVar(&f.In, "fault-in", f.In, "faults: the `place` of --nth: client, server, a step such as client/connect, or a kernel worker's function")
	flags.BoolVar(&f.KnownBugs, "known-bugs", false, "faults: also fail the allocations whose error paths are known to be broken in Linux")
	flags.IntVar(&f.Probability, "probability", f.Probability, "faults, with your workload: the `percent` of allocations that fail")
	flags.IntVar(&f.Interval, "interval", f.Interval, "faults, with your workload: only every `N`th allocation can fail")
	flags.IntVar(&f.Times, "times", f.Times, "faults, with your workload: at most `N` faults; -1 is no limit")
	flags.DurationVar(&o.Failover.MaxDetect, "max-detect", 0, "failover: how long noticing a dead peer may take (default: what each setting promises)")
	flags.DurationVar(&o.Failover.MaxRecovery, "max-recovery", o.Failover.MaxRecovery, "failover, nfs-failover: how long it may take to resume")
	flags.Var(oneOf(&o.DestroyErrors, check.Strict, check.Tolerate), "destroy-errors", "unplug: whether EIO from destroying an object that is gone fails")
	return c, flags
}

// resolve completes the options and checks them.
func (c *checkFlags) resolve(cmd *cobra.Command, names []string) (err error) {
	o := &c.options
	if o.Checks, err = check.Select(names); err != nil {
		return err
	}
	for flag, value := range map[string]int{"rounds": o.Rounds, "nth": o.Faults.Nth} {
		if cmd.Flags().Changed(flag) && value < 1 {
			return fmt.Errorf("--%s is at least 1", flag)
		}
	}
	o.Workload, o.Recovery = cmp.Or(o.Workload, os.Getenv("CM_WORKLOAD_CMD")), cmp.Or(o.Recovery, os.Getenv("CM_VALIDATE_RECOVERY_CMD"))
	if c.json {
		c.format = checkreport.JSON
	}
	return o.Validate()
}

func checkNames(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return check.Names(check.All), cobra.ShellCompDirectiveNoFileComp
}

func describeChecks() string {
	table := text.Table{Indent: "  "}
	for _, c := range check.All {
		table.Add(string(c.Name), c.Claim)
	}
	var out strings.Builder
	_ = table.Write(&out, text.Style{}) // a Builder does not fail
	return out.String()
}

func newCheckCommand() *cobra.Command {
	c, flags := newCheckFlags()
	var peer, emitDir string
	cmd := &cobra.Command{
		Use:   "check [NAME...]",
		Short: "Check this host's RDMA connection manager for regressions",
		Long: "Runs checks against the running kernel, with a workload of its own on every usable port. A pass means:\n\n" + describeChecks() + `
Around every check, the kernel must log no bug report and leave no RDMA object behind.
It exits 0 if none failed, 1 if one did, 2 if it could not run, and 4 if all were skipped.`,
		Example: `  rdmascope check
  rdmascope check trace counters --workload 'rping -s -C 3 & sleep 1; rping -c -C 3 -a 192.0.2.1; wait'
  rdmascope check --rounds 20 --format ktap`,
		ValidArgsFunction: checkNames,
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			c.options.InLab = wire.InGuest()
			if peer != "" {
				if c.options.Peer, err = workload.ResolveAddress(cmd.Context(), peer, workload.AnyFamily, workload.DefaultPort); err != nil || !c.options.Peer.IsValid() {
					return fmt.Errorf("--peer %s: %w", peer, cmp.Or(err, errors.New("it names no host")))
				}
			}
			if err := c.resolve(cmd, names); err != nil {
				return err
			}
			if emitDir != "" {
				return emitKselftest(cmd, emitDir, c.options.Checks)
			}
			return c.run(cmd)
		},
	}
	cmd.Flags().AddFlagSet(flags)
	cmd.Flags().StringVar(&c.options.Device, "device", "", "use only this `DEV[/PORT]`")
	cmd.Flags().StringVar(&peer, "peer", "", "connect to \"rdmascope ping --listen\" on `HOST[:PORT]`, not to this host")
	cmd.Flags().StringVar(&c.options.Failover.Cut, "cut", "", "failover: the `command` that cuts this host off from --peer")
	cmd.Flags().StringVar(&c.options.Failover.Heal, "heal", "", "failover: the `command` that reverses --cut; it may be run more than once")
	cmd.Flags().StringVar(&emitDir, "emit-kselftest", "", "only write wrappers for kselftest into this `folder`")
	return cmd
}

func (c *checkFlags) run(cmd *cobra.Command) (err error) {
	if c.options.Out, err = makeResultsDir(c.options.Out); err != nil {
		return err
	}
	printer := checkreport.New(c.format, cmd.OutOrStdout(), cmd.ErrOrStderr(), c.options.Repeats())
	result, err := check.Run(cmd.Context(), c.options, printer, cmd.ErrOrStderr())
	if err != nil {
		_ = os.Remove(c.options.Out) // only if it is empty
		return err
	}
	if err := cmp.Or(checkreport.Save(result), printer.End(result)); err != nil {
		return err
	}
	switch {
	case result.Status == check.Fail:
		return exitFound
	case result.Interrupted:
		return exitInterrupted
	case result.Status == check.Skip:
		return exitSkipped
	}
	return nil
}

// makeResultsDir gives each run a folder of its own, unless the user names one.
func makeResultsDir(dir string) (string, error) {
	if dir != "" {
		if err := cmp.Or(os.MkdirAll(dir, 0o755), unix.Access(dir, unix.W_OK)); err != nil {
			return "", fmt.Errorf("--out %s: %w", dir, err)
		}
		return dir, nil
	}
	const parent = "rdmascope-results"
	base := filepath.Join(parent, time.Now().Format("20060102-150405"))
	err := os.MkdirAll(parent, 0o755)
	for n, name := 2, base; err == nil; n, name = n+1, fmt.Sprintf("%s-%d", base, n) {
		if err = os.Mkdir(name, 0o755); err == nil {
			return name, nil
		} else if errors.Is(err, os.ErrExist) {
			err = nil
		}
	}
	return os.MkdirTemp("", parent+"-")
}

func emitKselftest(cmd *cobra.Command, dir string, checks []check.Check) error {
	written, err := kselftest.Emit(dir, check.Names(checks))
	for _, path := range written {
		fmt.Fprintln(cmd.OutOrStdout(), text.Printable(path))
	}
	return err
}
