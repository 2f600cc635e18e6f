package cli

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"rdmascope/internal/check"
	"rdmascope/internal/lab"
)

func newLabCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [NAME...]",
		Short: "Run the checks in a guest",
		Long: "Boots a guest and runs \"rdmascope check\" in it. A pass means:\n\n" + describeChecks() + `
The distribution's kernels have no fault injection: "--kernel debug" has.
It exits as "rdmascope check" does. A guest that panics or hangs is 1; a lab that could not start is 2.`,
		Example: `  rdmascope lab check
  rdmascope lab check --kernel debug --append kmemleak=on --require all
  rdmascope lab check trace --kernel 6.12 --rounds 20`,
		ValidArgsFunction: checkNames,
	}
	guest := addLabFlags(cmd)
	checks, forwarded := newCheckFlags()
	cmd.Flags().AddFlagSet(forwarded)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		checks.options.InLab = true
		err := checks.resolve(cmd, names)
		if out := checks.options.Out; out != "" && err == nil {
			_, err = makeResultsDir(out)
			guest.config.Writable = []string{out}
		}
		if err != nil {
			return guest.refuse(cmd, err)
		}
		if !cmd.Flags().Changed("nodes") && guest.config.Driver == lab.RXE && slices.ContainsFunc(checks.options.Checks, func(c check.Check) bool { return c.TwoNodes }) {
			guest.config.Nodes = 2
		}
		args := append([]string{"rdmascope", "check"}, names...)
		forwarded.VisitAll(func(flag *pflag.Flag) {
			values := []string{flag.Value.String()}
			if list, ok := flag.Value.(pflag.SliceValue); ok {
				values = list.GetSlice()
			}
			for _, value := range values {
				if flag.Changed {
					args = append(args, "--"+flag.Name+"="+value)
				}
			}
		})
		return guest.run(cmd, guestRun{args: args, ours: true})
	}
	return cmd
}
