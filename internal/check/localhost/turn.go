package localhost

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"rdmascope/internal/check"
	"rdmascope/internal/text"
	"rdmascope/internal/undo"
)

// recoveryAllowed covers the slowest things that a killed run can leave: a --heal command, and a device to bring back.
const recoveryAllowed = 5 * time.Minute

// TakeTurn waits until no check of another run is active, because counters and fault injection belong to the whole host.
// It then undoes what killed runs left, and opens a journal. Only root can change the host, so only root takes turns.
func (m Machine) TakeTurn(t *check.T) (journal *undo.Journal, endTurn func(), err error) {
	if !m.IsRoot() {
		return undo.InMemory(), func() {}, nil
	}
	if journal, err = undo.Open(undo.DefaultDir); err != nil {
		return nil, nil, err
	}
	sayWaiting := sync.OnceFunc(func() { fmt.Fprintf(m.Progress, "check: %s waits for a check of another run\n", t.Name()) })
	endTurn, err = undo.AwaitTurn(t.Context(), filepath.Join(undo.DefaultDir, "check.lock"), func() {
		sayWaiting()
		t.Allow(0)
	})
	if err != nil {
		return nil, nil, errors.Join(err, journal.Close())
	}
	t.Allow(recoveryAllowed)
	done, err := undo.Recover(undo.DefaultDir)
	for _, action := range done {
		fmt.Fprintf(m.Progress, "check: after a run that was killed: %s\n", text.Printable(action.String()))
	}
	if err != nil {
		t.Warnf("a killed run's change could not be reversed: %v", err)
	}
	return journal, endTurn, nil
}
