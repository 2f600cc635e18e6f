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

	"rdmascope/internal/text"
)

// exitStatus is the error of a command that has printed its result, and only needs to set the exit status.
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
	for _, role := range roles() {
		if role.isCurrent() {
			return int(reportError("rdmascope", role.run()))
		}
	}
	return int(runCommandLine(context.Background(), os.Args[1:]))
}

func runCommandLine(ctx context.Context, args []string) exitStatus {
	ctx, stop := interruptible(ctx)
	defer stop()
	root := newRoot()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	return reportError(cmd.CommandPath(), err)
}

// reportError prints an error unless it is an exitStatus, and returns the status to exit with.
func reportError(command string, err error) exitStatus {
	if err == nil {
		return exitOK
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return status
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", command, text.PrintableLines(err.Error()))
	return exitTrouble
}

// interruptible cancels the context at the first signal, so that a command can tidy up. A later signal kills.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	// timeout(1) sends its signal twice at once, to its child and to the group.
	const repeatWindow = time.Second
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, func() { time.AfterFunc(repeatWindow, stop) })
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
