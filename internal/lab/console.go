package lab

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"sync"

	"rdmascope/internal/lab/wire"
	"rdmascope/internal/text"
)

// consoleLines is enough for an oops and the panic that follows it.
const consoleLines = 100

// console watches a guest's serial console.
type console struct {
	started     chan struct{} // closed when init runs
	cannotStart chan string
	ended       chan struct{}

	mu    sync.Mutex
	lines []string
	panic string
}

func watchConsole(from io.ReadCloser, echo io.Writer) *console {
	c := &console{started: make(chan struct{}), cannotStart: make(chan string, 1), ended: make(chan struct{})}
	markStarted := sync.OnceFunc(func() { close(c.started) })
	go func() {
		defer close(c.ended)
		defer from.Close()
		reader := bufio.NewReader(from)
		for {
			raw, _, err := reader.ReadLine()
			if err != nil {
				return
			}
			line := text.PrintableLines(string(raw))
			if echo != nil {
				_, _ = io.WriteString(echo, line+"\n") // the lab does not depend on it
			}
			if strings.Contains(line, wire.StartedMark) {
				markStarted()
			} else if _, why, ok := strings.Cut(line, wire.CannotStartMark); ok && len(c.cannotStart) == 0 {
				c.cannotStart <- why
			} else {
				c.keep(line)
			}
		}
	}()
	return c
}

func (c *console) keep(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, why, ok := strings.Cut(line, "Kernel panic - not syncing: "); ok && c.panic == "" {
		c.panic = why
	}
	if c.lines = append(c.lines, line); len(c.lines) > consoleLines {
		c.lines = slices.Delete(c.lines, 0, 1)
	}
}

func (c *console) failure(what string) *Failure {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.panic != "" {
		what = "the guest's kernel panicked (" + c.panic + ")"
	}
	return &Failure{What: what, Panicked: c.panic != "", Console: strings.Join(c.lines, "\n")}
}
