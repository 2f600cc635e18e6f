package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"rdmascope/internal/text"
)

const (
	// workerVariable tells a process that it is the worker, and that workerFD is its line to the one that waits.
	workerVariable = "RDMASCOPE_WORKER"
	workerFD       = 3
	// workerExitWait is how long a worker that has reported may take to end.
	workerExitWait = 500 * time.Millisecond
)

// inWorker runs this command line again in a child, where it calls work, and ends when that has returned.
//
// A process cannot end while one of its threads is in uninterruptible sleep, so on a stuck host the shell would wait
// for ever for a command that has long given up on the read and printed its answer. The child can be left behind.
func inWorker(cmd *cobra.Command, work func() error) error {
	if os.Getenv(workerVariable) != "" {
		return serveAsWorker(cmd, work)
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return work()
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "worker"), os.NewFile(uintptr(pair[1]), "waiter")
	defer ours.Close()
	self, _ := os.Executable()
	worker := &exec.Cmd{
		Path: self, Args: os.Args, Env: append(os.Environ(), workerVariable+"=1"),
		Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: []*os.File{theirs},
	}
	err = worker.Start()
	theirs.Close()
	if err != nil {
		return work() // a host too stuck to start a process still deserves an answer
	}
	// A signal is passed on by closing our half, as the worker may have had it too, and a second one would kill it.
	defer context.AfterFunc(cmd.Context(), func() { _ = unix.Shutdown(pair[0], unix.SHUT_WR) })()
	return awaitWorker(worker, ours)
}

func awaitWorker(worker *exec.Cmd, line *os.File) error {
	var status [1]byte
	if n, _ := line.Read(status[:]); n == 0 {
		err := worker.Wait()
		if worker.ProcessState.Sys().(syscall.WaitStatus).Signal() == unix.SIGPIPE {
			return exitTrouble // whoever read our output has had enough
		}
		return fmt.Errorf("the process that reads the host ended early: %w", err)
	}
	ended := make(chan struct{})
	go func() {
		_ = worker.Wait() // it has reported its status already
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(workerExitWait):
	}
	return exitStatus(status[0])
}

func serveAsWorker(cmd *cobra.Command, work func() error) error {
	_ = os.Unsetenv(workerVariable)
	unix.CloseOnExec(workerFD)
	line := os.NewFile(workerFD, "waiter")
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	cmd.SetContext(ctx)
	go func() {
		_, _ = line.Read(make([]byte, 1))
		cancel()
	}()

	err := work()
	status := exitOK
	if err != nil && !errors.As(err, &status) {
		status = exitTrouble
		cmd.PrintErrf("%s: %s\n", cmd.CommandPath(), text.PrintableLines(err.Error()))
	}
	// A pipeline waits for these to close.
	_, _ = os.Stdout.Close(), os.Stderr.Close()
	_, _ = line.Write([]byte{byte(status)})
	return status
}
