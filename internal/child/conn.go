package child

import (
	"context"
	"encoding/json"
	"io"
)

// Conn carries calls over a pair of streams, for one goroutine at a time.
type Conn struct {
	requests io.WriteCloser
	answers  io.ReadCloser
	decoder  *json.Decoder
}

// NewConn takes over the streams. Closing one must end a read or write that waits on it, as with any pipe.
func NewConn(requests io.WriteCloser, answers io.ReadCloser) *Conn {
	return &Conn{requests: requests, answers: answers, decoder: json.NewDecoder(answers)}
}

// InProcess serves the handlers on a goroutine until Close, so that a test of their callers needs no child process.
func InProcess(handlers []Handler) *Conn {
	theirRequests, requests := io.Pipe()
	answers, theirAnswers := io.Pipe()
	go func() {
		err := Serve(theirRequests, theirAnswers, handlers)
		theirRequests.CloseWithError(err)
		theirAnswers.CloseWithError(err)
	}()
	return NewConn(requests, answers)
}

// Exchange implements Caller. If ctx ends first, it returns ctx's error, and no later call is answered.
func (c *Conn) Exchange(ctx context.Context, request Message) (Message, error) {
	// The requests stay open if they can: closing them would cancel the handler, and so hide where it hangs.
	stopWriting := context.AfterFunc(ctx, c.endRequests)
	err := json.NewEncoder(c.requests).Encode(request)
	stopWriting()

	var answer Message
	if err == nil {
		stopReading := context.AfterFunc(ctx, func() { c.answers.Close() })
		err = c.decoder.Decode(&answer)
		stopReading()
	}
	if err != nil && ctx.Err() != nil {
		return answer, ctx.Err()
	}
	return answer, err
}

func (c *Conn) endRequests() { c.requests.Close() }

// Close closes both streams, which makes the other end's Serve return.
func (c *Conn) Close() {
	c.endRequests()
	c.answers.Close()
}
