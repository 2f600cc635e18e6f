package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rdmascope/internal/lab"
	"rdmascope/internal/lab/wire"
	"rdmascope/internal/report"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
)

func newLabOnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "on NODE [-- COMMAND [ARG...]]",
		Short: "Inside a lab of two nodes: run a command on a node",
		Long:  "Runs a command, or else a shell, on node 1 (192.0.2.1) or node 2 (192.0.2.2), whatever the state of the link.\nThe command ends when this does.",
		Example: `  rdmascope lab on 2 -- rdmascope ping --listen &
  rdmascope lab on 2`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			node, err := strconv.Atoi(args[0])
			if err != nil {
				return fmt.Errorf("the node is 1 or 2, not %q", args[0])
			}
			command := wire.Command{Args: args[1:]}
			if len(args) > 1 && args[1] == "--" {
				command.Args = args[2:]
			}
			interactive := len(command.Args) == 0
			if interactive {
				command.Args = guestShell
			}
			stdio, restore := lab.AttachStdio(&command, interactive)
			defer restore()
			status, err := wire.AskHost(cmd.Context(), wire.Request{Verb: wire.Run, Node: node, Command: command}, stdio)
			if cmd.Context().Err() != nil {
				return exitInterrupted
			}
			if err != nil {
				return err
			}
			return exitStatus(status)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func newLabLinkCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "link [status | cut | heal | delay DURATION | loss PERCENT | drop MESSAGE]",
		Short: "Inside a lab of two nodes: make the link misbehave",
		Long: `Changes the link between the nodes, and prints its state. Delay and loss apply to each direction.
drop loses the next CM message of one kind: ` + strings.Join(snapshot.CMMessages, ", ") + `. heal ends every fault.`,
		Example: `  rdmascope lab link cut
  rdmascope lab link drop rep
  rdmascope lab link heal`,
		Args:      cobra.MaximumNArgs(2),
		ValidArgs: []string{"status", "cut", "heal", "delay", "loss", "drop"},
		RunE: func(cmd *cobra.Command, args []string) error {
			change, err := parseLinkChange(args)
			if err != nil {
				return err
			}
			state, err := change.Apply(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return report.WriteJSON(cmd.OutOrStdout(), struct {
					Schema int `json:"schema"`
					wire.LinkState
				}{report.Schema, state})
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), describeLink(state))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func parseLinkChange(args []string) (change wire.LinkChange, err error) {
	if len(args) == 0 {
		return wire.LinkChange{Action: wire.LinkStatus}, nil
	}
	change.Action = wire.LinkAction(args[0])
	value := strings.Join(args[1:], "")
	switch change.Action {
	case wire.LinkStatus, wire.LinkCut, wire.LinkHeal:
		if value != "" {
			return change, fmt.Errorf("%s takes no value", change.Action)
		}
	case wire.LinkDelay:
		if change.Delay, err = time.ParseDuration(value); err != nil || change.Delay < 0 || change.Delay > time.Minute {
			return change, errors.New("delay takes a duration of up to a minute, such as 20ms")
		}
	case wire.LinkLoss:
		if change.LossPercent, err = strconv.ParseFloat(strings.TrimSuffix(value, "%"), 64); err != nil || !(change.LossPercent >= 0 && change.LossPercent <= 100) {
			return change, errors.New("loss takes a percentage, from 0 to 100")
		}
	case wire.LinkDrop:
		if change.Message = strings.ToUpper(value); !slices.Contains(snapshot.CMMessages, strings.ToLower(value)) {
			return change, fmt.Errorf("drop takes one of %s", strings.Join(snapshot.CMMessages, ", "))
		}
	default:
		return change, fmt.Errorf("unknown action %q: use status, cut, heal, delay, loss or drop", args[0])
	}
	return change, nil
}

func describeLink(state wire.LinkState) string {
	line := "link up"
	if state.Cut {
		line = "link cut"
	}
	if state.Delay > 0 {
		line += ", delay " + text.Duration(state.Delay)
	}
	if state.LossPercent > 0 {
		line += fmt.Sprintf(", loss %g%%", state.LossPercent)
	}
	if len(state.Drop) > 0 {
		line += ", drops the next " + strings.Join(state.Drop, " and ")
	}
	return fmt.Sprintf("%s; %s passed, %d dropped", line, text.Count(state.Passed, "frame"), state.Dropped)
}
