package cli

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"rdmascope/internal/child"
)

// runInWorker has the worker run the command line that follows its role.
const runInWorker child.Call[child.None, exitStatus] = "worker.run"

// workerExitWait is how long a worker that has answered may take to exit.
const workerExitWait = 500 * time.Millisecond

// inWorker runs this command line again in a child process, where it calls work, and returns when work has.
//
// A process cannot exit while one of its threads is in uninterruptible sleep. On a stuck host, the shell would wait
// forever for a command that has given up on a read and printed its answer. A child can be left behind instead.
func inWorker(cmd *cobra.Command, work func() error) error {
	if child.Worker.IsCurrent() {
		return work()
	}
	command := child.Command(child.Worker, os.Args[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	worker, err := child.StartRole(command, child.Options{Name: "the process that reads the host", Mode: child.Foreground})
	if err != nil {
		return work() // still answer on a host that cannot start a process
	}
	// Cancel the call instead of passing a signal on: the worker may have had the signal too, and a second one kills it.
	defer context.AfterFunc(cmd.Context(), worker.EndCalls)()
	status, err := runInWorker.Do(context.WithoutCancel(cmd.Context()), worker, child.None{})
	if exit, ok := errors.AsType[*child.ExitError](err); ok && exit.Signal == syscall.SIGPIPE {
		return exitTrouble // the reader of our output has closed it, and wants no message
	}
	if err != nil {
		return err
	}
	worker.EndCalls()
	worker.ExitsWithin(workerExitWait)
	return status
}

func serveAsWorker() error {
	return child.ServeParent([]child.Handler{runInWorker.Handle(func(ctx context.Context, _ child.None) (exitStatus, error) {
		status := runCommandLine(ctx, os.Args[2:])
		// A pipeline waits for these to close, and this process may be unable to exit.
		os.Stdin.Close()
		os.Stdout.Close()
		os.Stderr.Close()
		return status, nil
	})})
}
