package walk

import (
	"context"
	"errors"

	"rdmascope/internal/workload"
	"rdmascope/internal/workload/walk/model"
	"rdmascope/internal/workload/walk/sequence"
)

// ping makes a whole connection through librdmacm, which the other operations must not disturb. An abandoned one is
// given up when one of its sides begins a certain step.
func (w *walker) ping(op sequence.Op) error {
	ctx, abandon := context.WithCancel(w.ctx)
	defer abandon()
	ends := [2]workload.End{workload.Plain, workload.Plain}
	if op.Verb == sequence.AbandonPing {
		quitter := &quitter{steps: op.Word(sequence.Stage).Number(), quit: abandon}
		// A client that quits this late still connects, while the server destroys its listener.
		const client, createQP, connect = 0, 4, 5
		if w.sparesListeners() && op.Arg(sequence.Side) == client && (quitter.steps == createQP || quitter.steps == connect) {
			return errSkipped
		}
		ends[op.Arg(sequence.Side)] = func(run func(workload.Observer)) { run(quitter) }
	}
	options := workload.DefaultOptions()
	options.Source, options.Timeout = w.Address, w.Patience
	c := workload.Loopback(ctx, options, ends[0], ends[1])
	if c.Failure == nil {
		w.count(Counts{Connections: 1})
		return nil
	}
	// The libraries' lists of devices can fail while one is removed.
	if w.unsteady || errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return model.Violated("a connection of its own is not disturbed by the others", "a connection through librdmacm failed: %v", c.Failure)
}

// quitter is a workload.Observer that quits after so many steps.
type quitter struct {
	steps int
	quit  func()
}

func (q *quitter) Begin(workload.Step) {
	if q.steps--; q.steps == 0 {
		q.quit()
	}
}

func (*quitter) Pause()  {}
func (*quitter) Resume() {}
