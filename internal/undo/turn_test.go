package undo

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"
)

func TestATurnIsTakenOnlyFromARunThatHasEnded(t *testing.T) {
	path := t.TempDir() + "/turn"
	endFirst, err := AwaitTurn(t.Context(), path, func() { t.Error("waited for nobody") })
	check(t, err)
	defer endFirst()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	polls := 0
	_, err = AwaitTurn(ctx, path, func() {
		polls++
		if polls == 4 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("beside a running holder: %v", err)
	}

	name, err := json.Marshal(endedProcess(t, true))
	check(t, errors.Join(err, os.WriteFile(path, name, 0)))
	ctx, cancel = context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	endSecond, err := AwaitTurn(ctx, path, func() {})
	check(t, err)

	ended := false
	endThird, err := AwaitTurn(ctx, path, func() {
		if !ended {
			ended = true
			endSecond()
		}
	})
	check(t, err)
	endThird()
	if !ended {
		t.Error("two runs had the turn at once")
	}
}
