package wire

import (
	"context"
	"encoding/json"
	"errors"
	"io"
)

// Stdio connects a command. What is nil is empty, or discarded.
type Stdio struct {
	In       io.Reader
	Out, Err io.Writer
	Resizes  <-chan WindowSize
}

// ErrBroken means that the stream ended before its Outcome.
var ErrBroken = errors.New("the connection to the guest broke")

// Call makes a request on conn, which it closes, and returns the exit status.
func Call(ctx context.Context, conn io.ReadWriteCloser, request Request, stdio Stdio) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream := NewStream(conn)
	type result struct {
		status int
		err    error
	}
	done := make(chan result, 1)
	go func() {
		status, err := converse(ctx, stream, request, stdio)
		done <- result{status, err}
	}()
	// Closing may have to wait for a guest that no longer listens.
	defer func() { go stream.Close() }()
	select {
	case r := <-done:
		return r.status, r.err
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
}

func converse(ctx context.Context, stream *Stream, request Request, stdio Stdio) (int, error) {
	if SendJSON(stream, RequestFrame, request) != nil {
		return 0, ErrBroken
	}
	// Errors in sending show below, as a broken stream.
	go func() {
		if stdio.In != nil {
			_, _ = io.Copy(stream.Writer(Stdin), stdio.In)
		}
		_ = stream.Send(Stdin, nil)
	}()
	go func() {
		for {
			select {
			case size := <-stdio.Resizes:
				_ = SendJSON(stream, Resize, size)
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		kind, payload, err := stream.Receive()
		switch {
		case err != nil || ctx.Err() != nil:
			return 0, ErrBroken
		case kind == Stdout && stdio.Out != nil:
			_, err = stdio.Out.Write(payload)
		case kind == Stderr && stdio.Err != nil:
			_, err = stdio.Err.Write(payload)
		case kind == OutcomeFrame:
			var outcome Outcome
			if err = json.Unmarshal(payload, &outcome); err == nil && outcome.Error != "" {
				err = errors.New(outcome.Error)
			}
			return outcome.Status, err
		}
		if err != nil {
			return 0, err
		}
	}
}
