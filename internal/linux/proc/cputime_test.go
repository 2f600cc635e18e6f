package proc

import (
	"context"
	"os/exec"
	"testing"
	"time"
)

func TestWhileWorkingTellsBusyFromStuck(t *testing.T) {
	const often = 4 // starting up counts too
	for script, limit := range map[string]time.Duration{"while :; do :; done": time.Minute, "exec sleep 60": time.Second} {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		child := exec.CommandContext(ctx, "sh", "-c", script)
		if err := child.Start(); err != nil {
			t.Fatal(err)
		}
		seen := 0
		WhileWorking(ctx, child.Process.Pid, func() {
			if seen++; seen == often {
				cancel()
			}
		})
		cancel()
		_ = child.Wait() // killed
		if busy := limit == time.Minute; busy != (seen >= often) {
			t.Errorf("%s: seen working %d times", script, seen)
		}
	}
}
