package cli

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"

	"rdmascope/internal/collect"
	"rdmascope/internal/report/state"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
)

func newDev() *cobra.Command {
	var flags lookFlags
	cmd := &cobra.Command{
		Use:   "dev [show] [DEV]",
		Short: "List RDMA devices",
		Long: `List RDMA devices with their driver, firmware and GUID.

A device whose removal is blocked is gone from "rdma dev". It is listed here, with the processes that hold it.`,
		Example: `  rdmascope dev
  rdmascope dev show mlx5_0 -d
  rdmascope dev --from sosreport-node7/`,
		RunE: lookAt(func(cmd *cobra.Command, args []string) error {
			link, err := query.ParseLinkArgs(args)
			if err != nil {
				return err
			}
			s, err := flags.loadLink(cmd, link, collect.Options{Parts: collect.Attributes})
			if err != nil {
				return err
			}
			if err := state.Devices(cmd.OutOrStdout(), flags.Format, link.Devices(s)); err != nil {
				return err
			}
			if err := flags.warnRemoving(cmd, s, link); err != nil {
				return err
			}
			return warnMissing(cmd, s, link, snapshot.SourceDevice)
		}),
	}
	flags.register(cmd, "add each device's capabilities, board and device files")
	return cmd
}

// warnRemoving names the holders of devices that are being removed. It searches for them only if there is such a device.
func (f *lookFlags) warnRemoving(cmd *cobra.Command, s *snapshot.Snapshot, link query.Link) (err error) {
	removing := slices.DeleteFunc(link.Devices(s), func(d *snapshot.Device) bool { return d.Presence != snapshot.Removing })
	if len(removing) > 0 && f.from == "" {
		if s, err = f.load(cmd, collect.Options{Parts: collect.Processes}); err != nil {
			return err
		}
	}
	for _, device := range removing {
		warnf(cmd, "the removal of %s waits for %s", device.Name, cmp.Or(state.Holders(s, device), "a holder that cannot be seen from here"))
	}
	return nil
}

// newQueryDevice shows what other commands learn from a device through the role child.DeviceQuery.
func newQueryDevice() *cobra.Command {
	return &cobra.Command{
		Use:     collect.QueryCommand + " DEV",
		Short:   "Print what only an open device tells",
		Long:    "Open a device, print its maxima as JSON, and close it.",
		Example: "  rdmascope " + collect.QueryCommand + " mlx5_0",
		Hidden:  true,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			answer, err := collect.QueryHere(args[0])
			if err != nil {
				return err
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(answer)
		},
	}
}
