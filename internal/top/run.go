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
	"time"

	"rdmascope/internal/monitor"
	"rdmascope/internal/snapshot"
)

// Options says what to show.
type Options struct {
	Glance   monitor.Reader
	Surveyor *monitor.Surveyor
	Interval time.Duration
	Filter   string
	// Source names what is shown in place of this host. It is read once.
	Source string
	// Tracer is nil where Untraced says why.
	Tracer   *Tracer
	Untraced string
}

const (
	// glancesPerSurvey spaces the costly surveys.
	glancesPerSurvey = 2
	// plainWidth leaves a frame that is no terminal's uncut.
	plainWidth = 1000
)

func (s *screen) readOnce(ctx context.Context, surveyor *monitor.Surveyor) error {
	survey, err := surveyor.Next(ctx)
	if err == nil {
		s.addGlance(survey.Snapshot)
		s.addSurvey(survey)
	}
	return err
}

// Print writes one frame of plain text, with every row.
func Print(ctx context.Context, w io.Writer, options Options) error {
	s := newScreen(options)
	if err := s.readOnce(ctx, options.Surveyor); err != nil {
		return err
	}
	s.width = plainWidth
	out := bufio.NewWriter(w)
	for _, l := range append([]line{s.title(), nil}, s.overview(math.MaxInt)...) {
		out.WriteString(strings.TrimRight(l.plain(), " ") + "\n")
	}
	return out.Flush()
}

// feeds brings news to the screen. A reader waits until its last result was taken, which a pause puts off.
type feeds struct {
	glances  <-chan *snapshot.Snapshot
	surveys  <-chan *monitor.Survey
	failures <-chan struct{}
}

func startFeeds(ctx context.Context, options Options) feeds {
	glances, surveys := make(chan *snapshot.Snapshot), make(chan *monitor.Survey)
	go options.Surveyor.Repeat(ctx, glancesPerSurvey*options.Interval, func(survey *monitor.Survey) { send(ctx, surveys, survey) })
	go func() {
		for pause := time.Duration(0); monitor.Sleep(ctx, pause); {
			started := time.Now()
			s, err := options.Glance(ctx)
			if pause = max(options.Interval-time.Since(started), options.Interval/2); err == nil {
				send(ctx, glances, s)
			}
		}
	}()
	f := feeds{glances: glances, surveys: surveys}
	if options.Tracer != nil {
		f.failures = options.Tracer.news
	}
	return f
}

// Run shows the live view until the user quits or ctx ends.
func Run(ctx context.Context, terminal *Terminal, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := newScreen(options)
	var live feeds
	if options.Source == "" {
		live = startFeeds(ctx, options)
	} else if err := s.readOnce(ctx, options.Surveyor); err != nil {
		return err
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
		case glance := <-news.glances:
			s.addGlance(glance)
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
