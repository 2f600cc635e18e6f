package child

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Call is the name of a call, with the types of its request and its answer, which must both survive JSON. Declare it
// as a constant, and begin its name with that of its package.
type Call[Request, Answer any] string

// None is the request or the answer of a call that has none.
type None struct{}

// Message is a request or an answer as it is sent.
type Message struct {
	Call  string          `json:"call,omitempty"`
	Body  json.RawMessage `json:"body,omitempty"`
	Error string          `json:"error,omitempty"`
}

// Caller carries calls: a *Server, a *Conn, or a type that embeds one.
type Caller interface {
	Exchange(ctx context.Context, request Message) (answer Message, err error)
}

// Do makes the call. If the handler fails, Do returns its answer too, and a CallError.
func (c Call[Request, Answer]) Do(ctx context.Context, to Caller, request Request) (Answer, error) {
	var answer Answer
	body, err := json.Marshal(request)
	if err != nil {
		return answer, fmt.Errorf("encode the request of %s: %w", c, err)
	}
	reply, err := to.Exchange(ctx, Message{Call: string(c), Body: body})
	if err != nil {
		return answer, err
	}
	if len(reply.Body) > 0 {
		if err := json.Unmarshal(reply.Body, &answer); err != nil {
			return answer, fmt.Errorf("decode the answer to %s: %w", c, err)
		}
	}
	if reply.Error != "" {
		return answer, CallError(reply.Error)
	}
	return answer, nil
}

// Handler answers one kind of call.
type Handler struct {
	call   string
	answer func(context.Context, json.RawMessage) (json.RawMessage, error)
}

// Handle pairs the call with the function that answers it. The function's context lasts beyond the call, until the
// caller closes the connection, so it also suits work that goes on in the background.
func (c Call[Request, Answer]) Handle(handle func(context.Context, Request) (Answer, error)) Handler {
	return Handler{call: string(c), answer: func(ctx context.Context, body json.RawMessage) (json.RawMessage, error) {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, fmt.Errorf("decode the request of %s: %w", c, err)
		}
		answer, failure := handle(ctx, request)
		body, err := json.Marshal(answer)
		if err != nil {
			return nil, fmt.Errorf("encode the answer to %s: %w", c, err)
		}
		return body, failure
	}}
}

// Serve answers requests in order, on the calling goroutine, until they end.
func Serve(requests io.Reader, answers io.Writer, handlers []Handler) error {
	byName := make(map[string]Handler, len(handlers))
	for _, handler := range handlers {
		if _, taken := byName[handler.call]; taken {
			return fmt.Errorf("two handlers answer the call %q", handler.call)
		}
		byName[handler.call] = handler
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	// Reading goes on during a call, to notice that the caller has gone.
	queue := make(chan Message)
	var readErr error
	go func() {
		defer close(queue)
		defer cancel()
		readErr = readRequests(ctx, requests, queue)
	}()
	encoder := json.NewEncoder(answers)
	for request := range queue {
		if encoder.Encode(answerTo(ctx, request, byName)) != nil {
			return nil // the caller has gone, which is how serving ends
		}
	}
	return readErr
}

func readRequests(ctx context.Context, requests io.Reader, queue chan<- Message) error {
	decoder := json.NewDecoder(requests)
	for {
		var request Message
		if err := decoder.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read a request: %w", err)
		}
		select {
		case queue <- request:
		case <-ctx.Done():
			return nil
		}
	}
}

func answerTo(ctx context.Context, request Message, handlers map[string]Handler) Message {
	handler, known := handlers[request.Call]
	if !known {
		return Message{Error: fmt.Sprintf("the child process has no handler for the call %q", request.Call)}
	}
	body, err := handler.answer(ctx, request.Body)
	if err != nil {
		return Message{Body: body, Error: err.Error()}
	}
	return Message{Body: body}
}
