// Package cli holds the commands: flags in, result out, one file a command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"rdmascope/internal/check/second"
	"rdmascope/internal/lab/guest"
	"rdmascope/internal/text"
	"rdmascope/internal/workload/agent"
)

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

const (
	exitOK      exitStatus = 0
	exitFound   exitStatus = 1 // a check failed, or an error or a difference was found
	exitTrouble exitStatus = 2 // wrong usage, or could not run
	exitSkipped exitStatus = 4 // kselftest's code
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs the command line and returns the exit status.
func Main() int {
	if guest.IsInit() {
		guest.Main()
	}
	if agent.IsAgent() {
		agent.Main()
		return int(exitOK)
	}
	if second.IsHelper() {
		if err := second.Main(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return int(exitTrouble)
		}
		return int(exitOK)
	}
	ctx, stop := interruptible()
	defer stop()

	cmd, err := newRoot().ExecuteContextC(ctx)
	var status exitStatus
	switch {
	case err == nil:
		return int(exitOK)
	case errors.As(err, &status):
		return int(status)
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", cmd.CommandPath(), text.PrintableLines(err.Error()))
	return int(exitTrouble)
}

// interruptible gives commands the first signal to tidy up on; a later one kills.
func interruptible() (context.Context, context.CancelFunc) {
	// timeout(1) sends its signal twice at once, to its child and to the group.
	const echo = time.Second
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, func() { time.AfterFunc(echo, stop) })
	return ctx, stop
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "rdmascope",
		Short:         "Say what is wrong with Linux RDMA, and show the evidence",
		Example:       rootExample,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see %q", err, cmd.CommandPath()+" --help")
	})
	addGroup(root, "look", "Look at this host, or at a dump (read-only):", lookCommands())
	addGroup(root, "explain", "Record and explain:", explainCommands())
	addGroup(root, "test", "Test (drives the stack):", testCommands())
	addVersion(root)
	addCompletion(root)
	acceptLeadingFlags(root)
	return root
}

func addGroup(root *cobra.Command, id, title string, commands []*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: id, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = id
		root.AddCommand(cmd)
	}
}

// warnf prints a warning on standard error.
func warnf(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln("warning: " + text.Printable(fmt.Sprintf(format, args...)))
}
