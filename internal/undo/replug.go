package undo

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"rdmascope/internal/linux/hotplug"
)

const (
	replug     kind = "replug"
	runCommand kind = "run-command"

	commandDeadline = 2 * time.Minute
)

// Replug brings a device back.
func Replug(plan hotplug.Plan) Action { return Action{Kind: replug, Value: plan.Device, Plan: &plan} }

// RunCommand runs a shell command in a folder. The command must be harmless where there is nothing to reverse.
func RunCommand(dir, command string) Action {
	return Action{Kind: runCommand, Path: dir, Value: command}
}

func restore(plan *hotplug.Plan) error {
	if plan == nil {
		return errors.New("the journal does not say how")
	}
	return plan.Restore()
}

func shell(dir, command string) error {
	ctx, cancel := context.WithTimeout(context.Background(), commandDeadline)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	if out, err := cmd.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(out)))
	}
	return nil
}
