// Package process runs a workload's process so that neither its hanging nor its children can outlast a check.
package process

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"rdmascope/internal/linux/proc"
	"rdmascope/internal/snapshot"
)

const (
	// killWait is how long a killed process gets to leave the kernel.
	killWait = 10 * time.Second
	// outputWait is how long output is awaited from what a process left in the background.
	outputWait = 100 * time.Millisecond
	maxOutput  = 1 << 20
)

// Process is a started command, in a process group of its own.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	output tail
	killed sync.Once
}

// ExitError is a process that ended by itself, and not with status 0.
type ExitError struct {
	// Status is -1 for a signal.
	Status int
	How    string
	Output string
}

func (e *ExitError) Error() string {
	lines := strings.Split(strings.TrimSpace(e.Output), "\n")
	if last := strings.Join(lines[max(0, len(lines)-5):], "\n"); last != "" {
		return fmt.Sprintf("it ended with %s, after printing:\n%s", e.How, last)
	}
	return "it ended with " + e.How
}

// HangError is a process that had to be killed.
type HangError struct {
	// Stacks tells where its threads were in the kernel, if they were inside RDMA or could not be woken.
	Stacks string
	// Unkillable is set if it is still there.
	Unkillable bool
}

func (e *HangError) Error() string {
	text := "it was still running at its deadline"
	if e.Unkillable {
		text = "it is stuck in the kernel, and SIGKILL does not end it"
	}
	return strings.TrimSpace(text + "\n" + e.Stacks)
}

// Start starts cmd, and keeps the end of its output. beforeFork, if not nil, runs on the thread that forks.
func Start(cmd *exec.Cmd, beforeFork func()) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.output, &p.output, outputWait
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the parent that Pdeathsig watches is this thread
		defer runtime.UnlockOSThread()
		if beforeFork != nil {
			beforeFork()
		}
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // ProcessState has it
			close(p.exited)
		}
	}()
	return p, <-started
}

// PID is its process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// HasExited reports whether it has ended.
func (p *Process) HasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Output is the end of what it has printed.
func (p *Process) Output() string { return p.output.String() }

// Wait waits for the process, and kills it when ctx ends. Either way it kills the rest of its group.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.exited:
		p.Signal()
		if state := p.cmd.ProcessState; !state.Success() {
			return &ExitError{Status: state.ExitCode(), How: state.String(), Output: p.Output()}
		}
		return nil
	case <-ctx.Done():
	}
	hang := &HangError{Stacks: p.stacks()}
	if err := p.Kill(); err != nil {
		return err
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return hang
}

// Signal sends SIGKILL to its group, and only once, as the id is free for reuse afterwards.
func (p *Process) Signal() { p.killed.Do(func() { _ = syscall.Kill(-p.PID(), syscall.SIGKILL) }) }

// Kill kills its group, and waits for the process.
func (p *Process) Kill() error {
	p.Signal()
	select {
	case <-p.exited:
		return nil
	case <-time.After(killWait):
		return &HangError{Stacks: p.stacks(), Unkillable: true}
	}
}

func (p *Process) stacks() string {
	process, _ := proc.New("/proc").Process(uint32(p.PID())) // what cannot be read is left out
	var text strings.Builder
	for _, thread := range process.Threads {
		if thread.State == snapshot.Uninterruptible || thread.InRDMA() {
			fmt.Fprintf(&text, "thread %d, state %s: %s\n", thread.TID, thread.State, strings.Join(thread.Stack, " < "))
		}
	}
	return text.String()
}

// tail keeps at least the last maxOutput bytes.
type tail struct {
	mu    sync.Mutex
	bytes []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bytes = append(t.bytes, p...); len(t.bytes) > 2*maxOutput {
		t.bytes = append(t.bytes[:0], t.bytes[len(t.bytes)-maxOutput:]...)
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.bytes)
}
