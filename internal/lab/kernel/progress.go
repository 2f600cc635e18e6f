package kernel

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"rdmascope/internal/text"
)

// buildProgress turns make's line for each file into a count.
type buildProgress struct {
	out        io.Writer
	onTerminal bool
	start      time.Time
	shown      time.Time
	steps      int
}

func newBuildProgress(out io.Writer) *buildProgress {
	fmt.Fprintln(out, "lab: building; a whole kernel takes about 2400 steps")
	return &buildProgress{out: out, onTerminal: text.IsTerminal(out), start: time.Now(), shown: time.Now()}
}

func (p *buildProgress) Write(lines []byte) (int, error) {
	p.steps += bytes.Count(lines, []byte("\n"))
	if since := time.Since(p.shown); p.onTerminal && since > time.Second/4 {
		p.show("\r")
	} else if since > 20*time.Second {
		p.show("\n")
	}
	return len(lines), nil
}

func (p *buildProgress) finish() { p.show("\n") }

func (p *buildProgress) show(ending string) {
	p.shown = time.Now()
	fmt.Fprintf(p.out, "lab: %d steps in %s  %s", p.steps, time.Since(p.start).Round(time.Second), ending)
}
