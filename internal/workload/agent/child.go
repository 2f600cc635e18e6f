package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/workload/process"
	"rdmascope/internal/workload/scenario"
)

// ExcuseDestroyErrors is the variable that, with any value, makes libibverbs report EIO from a destroy call as success. No agent inherits it.
const ExcuseDestroyErrors = "RDMAV_ALLOW_DISASSOC_DESTROY"

// Child is a running agent, for one goroutine at a time.
type Child struct {
	*process.Process
	jobs    io.WriteCloser
	pipe    *os.File
	answers *json.Decoder
}

// Start starts an agent, with these variables added to its environment.
func Start(variables ...string) (*Child, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := exec.Command("/proc/self/exe", argument)
	cmd.Args[0] = "rdmascope"
	cmd.ExtraFiles = []*os.File{theirs}
	// A failed user copy in the delivery of a signal is fatal, so Go must not preempt by signal.
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, ExcuseDestroyErrors+"=") })
	cmd.Env = slices.Concat(inherited, variables, []string{"GODEBUG=asyncpreemptoff=1"})
	child := &Child{pipe: ours, answers: json.NewDecoder(ours)}
	if child.jobs, err = cmd.StdinPipe(); err == nil {
		child.Process, err = process.Start(cmd, nil)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the workload: %w", err), ours.Close())
	}
	return child, nil
}

// ask kills a child that does not answer before ctx ends.
func (c *Child) ask(ctx context.Context, j job) (a answer, err error) {
	defer context.AfterFunc(ctx, func() { _ = c.pipe.SetReadDeadline(time.Now()) })()
	if err = json.NewEncoder(c.jobs).Encode(j); err == nil {
		err = c.answers.Decode(&a)
	}
	if err != nil {
		return a, cmp.Or(c.Wait(ctx), err)
	}
	if a.Error != "" {
		return a, errors.New(a.Error)
	}
	return a, nil
}

// Connect has the child make a connection.
func (c *Child) Connect(ctx context.Context, connect Connect) (Attempt, error) {
	a, err := c.ask(ctx, job{Connect: &connect})
	return a.Attempt, err
}

// Play has the child play a scenario.
func (c *Child) Play(ctx context.Context, name scenario.Name, setting scenario.Setting) (scenario.Verdict, error) {
	a, err := c.ask(ctx, job{Play: &play{name, setting}})
	return a.Verdict, err
}

// Obey makes the child a scenario's peer. The deadline is that of the scenario's own process.
func (c *Child) Obey(order scenario.Order) (netip.AddrPort, error) {
	a, err := c.ask(context.Background(), job{Order: &order})
	return a.Address, err
}

// Close has the child exit, and waits for that until ctx ends.
func (c *Child) Close(ctx context.Context) error {
	defer c.pipe.Close()
	c.jobs.Close()
	return c.Wait(ctx)
}
