package top

import (
	"bufio"
	"context"
	"io"
	"math"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"rdmascope/internal/monitor/result"
	"rdmascope/internal/snapshot"
)

// Options says what to show.
type Options struct {
	// Survey reads the host once. It is used for a plain frame, and if Source is set.
	Survey func(context.Context) (*result.Survey, error)
	// Readings of ports and counters, and Surveys, keep the live view up to date. A pause stops receiving from them.
	Readings <-chan *snapshot.Snapshot
	Surveys  <-chan *result.Survey
	Filter   string
	// Source names what is shown in place of this host. It is read once.
	Source string
	// Tracer is nil where Untraced says why.
	Tracer   *Tracer
	Untraced string
	// TraceWarnings say what the trace lacks.
	TraceWarnings []string
}

// plainWidth is wide enough that nothing in a plain frame is cut.
const plainWidth = 1000

func (s *screen) readOnce(ctx context.Context, read func(context.Context) (*result.Survey, error)) error {
	survey, err := read(ctx)
	if err == nil {
		s.addReading(survey.Snapshot)
		s.addSurvey(survey)
	}
	return err
}

// Print writes one frame of plain text, with every row.
func Print(ctx context.Context, w io.Writer, options Options) error {
	s := newScreen(options)
	if err := s.readOnce(ctx, options.Survey); err != nil {
		return err
	}
	s.width = plainWidth
	out := bufio.NewWriter(w)
	for _, l := range append([]line{s.title(), nil}, s.overview(math.MaxInt)...) {
		out.WriteString(strings.TrimRight(l.plain(), " ") + "\n")
	}
	return out.Flush()
}

// feeds are the channels that update the screen. The zero value is silent.
type feeds struct {
	readings <-chan *snapshot.Snapshot
	surveys  <-chan *result.Survey
	failures <-chan struct{}
}

// Run shows the live view until the user quits or ctx ends.
func Run(ctx context.Context, terminal *Terminal, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := newScreen(options)
	live := feeds{readings: options.Readings, surveys: options.Surveys}
	if options.Tracer != nil {
		live.failures = options.Tracer.news
	}
	if options.Source != "" {
		if err := s.readOnce(ctx, options.Survey); err != nil {
			return err
		}
	}
	signals, pressed := make(chan os.Signal, 1), make(chan []key)
	signal.Notify(signals, syscall.SIGWINCH)
	defer signal.Stop(signals)
	if err := terminal.enter(); err != nil {
		return err
	}
	defer terminal.leave()
	go terminal.readKeys(ctx, pressed)
	for {
		s.width, s.height = terminal.size()
		if err := terminal.draw(s.frame(), s.width); err != nil {
			return err
		}
		news := live
		if s.paused {
			news = feeds{}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-signals:
			terminal.drawn = nil
		case reading := <-news.readings:
			s.addReading(reading)
		case survey := <-news.surveys:
			s.addSurvey(survey)
		case <-news.failures:
			for _, f := range options.Tracer.take() {
				s.addFailure(f)
			}
		case keys, open := <-pressed:
			if goOn, err := s.pressAll(terminal, keys); !open || !goOn {
				return err
			}
		}
	}
}

func (s *screen) pressAll(terminal *Terminal, keys []key) (goOn bool, err error) {
	for _, k := range keys {
		switch k {
		case keyRedraw:
			terminal.drawn = nil
		case keySuspend:
			if err := terminal.suspend(); err != nil {
				return false, err
			}
		default:
			if !s.press(k) {
				return false, nil
			}
		}
	}
	return true, nil
}
