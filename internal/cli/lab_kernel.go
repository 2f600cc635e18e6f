package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"rdmascope/internal/lab/kernel"
)

func newLabKernelCommand() *cobra.Command {
	var recipe kernel.Recipe
	build := &cobra.Command{
		Use:   "build",
		Short: "Build and cache the debug kernel",
		Long: `Builds a kernel with fault injection, kmemleak and siw, and makes it the one that "--kernel debug" boots.
The build happens in a copy in your cache, so a --source tree stays unchanged; later builds compile only what differs.
It prints the path of the image.`,
		Example: `  rdmascope lab kernel build
  rdmascope lab kernel build --source ~/linux --sanitize`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			store, err := kernel.OpenStore(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			built, err := store.Build(cmd.Context(), recipe)
			if err == nil {
				err = store.Select(built)
			}
			if err != nil {
				return err
			}
			cmd.PrintErrf("lab: \"--kernel debug\" boots Linux %s (%s)\n", built.Release, built.Origin)
			_, err = fmt.Fprintln(cmd.OutOrStdout(), built.Image)
			return err
		},
	}
	build.Flags().StringVar(&recipe.Source, "source", "", "your own source `tree` (default: the distribution's source)")
	build.Flags().BoolVar(&recipe.Sanitize, "sanitize", false, "add KASAN and lockdep")
	build.Flags().BoolVar(&recipe.Detach, "rxe-detach", false, "give the build of your tree the parameter rdma_rxe.detach, which the standard debug kernel has")

	cmd := &cobra.Command{
		Use:     "kernel",
		Short:   "Prepare kernels for the lab",
		Long:    "Kernels are kept in $XDG_CACHE_HOME/rdmascope, and never installed. A damaged one is fetched or built again.\nDelete that folder to get newer ones.",
		Example: "  rdmascope lab kernel build",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(build)
	return cmd
}
