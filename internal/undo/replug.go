package undo

import (
	"context"
	"errors"
	"os/exec"
	"time"

	"rdmascope/internal/child"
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
		return errors.New("the journal does not say how the device was made")
	}
	return plan.Restore()
}

func shell(dir, command string) error {
	ctx, cancel := context.WithTimeout(context.Background(), commandDeadline)
	defer cancel()
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Dir = dir
	return child.Run(ctx, cmd, child.Options{Name: "the command", Mode: child.Detached})
}
