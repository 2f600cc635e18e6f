package live

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/record"
	"rdmascope/internal/timeline/conn"
	"rdmascope/internal/timeline/timelinetest"
)

const traceDatMagic = "\x17\x08\x44tracing"

// player is a Recording that plays one scenario after each pause, and saves the number of scenarios played.
type player struct {
	scenarios         [][]event.Event
	pause             time.Duration
	probeErr, saveErr error

	played     int
	stop, done chan struct{}
}

func (p *player) start(options record.Options, _ Need, _ func(string)) (Recording, error) {
	p.stop, p.done = make(chan struct{}), make(chan struct{})
	go func() {
		defer close(p.done)
		for _, events := range p.scenarios {
			select {
			case <-p.stop:
				return
			case <-time.After(p.pause):
			}
			p.played++
			now := time.Duration(p.played) * time.Hour
			for _, e := range events {
				e.Time += now - events[0].Time
				options.Each(&e)
			}
			options.Tick(now + 30*time.Minute)
		}
	}()
	return p, nil
}

func (p *player) ProbeError() error { return p.probeErr }
func (p *player) Lost() int64       { return 0 }

func (p *player) Save(w io.Writer) error {
	_, err := fmt.Fprint(w, traceDatMagic, p.played)
	return errors.Join(err, p.saveErr)
}

func (p *player) Stop() error {
	close(p.stop)
	<-p.done
	return nil
}

func (p *player) session(t *testing.T) *Session {
	s := NewSession(t.Context(), func(warning string) { t.Log(warning) })
	s.Source = p.start
	return s
}

func play(t *testing.T, names ...string) *player {
	p := &player{pause: time.Second}
	for _, name := range names {
		p.scenarios = append(p.scenarios, timelinetest.Scenario(t, name+".client.txt"))
	}
	return p
}

// printer notes the outcomes that it is given, and counts the events.
type printer struct {
	lines  []string
	events int
	err    error
}

func (p *printer) Connection(c *conn.Connection) { p.lines = append(p.lines, c.Outcome.String()) }
func (p *printer) Broke(*conn.Connection)        { p.lines = append(p.lines, "broke") }
func (p *printer) Event(*event.Event)            { p.events++ }
func (p *printer) Lost(*event.Event)             { p.lines = append(p.lines, "lost") }
func (p *printer) Flush() error                  { return p.err }

// run also gives what the file held after each save.
func run(t *testing.T, trace Trace, p *player) (result *TraceResult, saves []string, err error) {
	if trace.Printer == nil {
		trace.Printer = &printer{}
	}
	trace.Started = func() {}
	trace.Saved = func(path string) {
		content, _ := os.ReadFile(path)
		saves = append(saves, strings.TrimPrefix(string(content), traceDatMagic))
	}
	result, err = trace.Run(p.session(t))
	return result, saves, err
}

func TestTracePrintsAndCountsWhatPassesTheFilter(t *testing.T) {
	for name, c := range map[string]struct {
		trace Trace
		want  string
	}{
		"all":    {Trace{}, "[established rejected] 2 false"},
		"failed": {Trace{Filter: conn.Filter{Failed: true}}, "[rejected] 1 false"},
		"events": {Trace{Show: ShowEvents}, "[] 2 true"},
		"quiet":  {Trace{Show: ShowNothing}, "[] 2 false"},
	} {
		synctest.Test(t, func(t *testing.T) {
			out := &printer{}
			c.trace.Printer, c.trace.Until = out, Until{Duration: time.Minute}
			result, _, err := run(t, c.trace, play(t, "ok", "no-listener"))
			if got := fmt.Sprint(out.lines, result.Tally.Total(), out.events == result.Events); err != nil || got != c.want {
				t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
			}
		})
	}
}

func TestFlightRecorderSavesOnRequestAndEndsAtTheFirstFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := make(chan os.Signal, 1)
		requests <- syscall.SIGUSR1
		trace := Trace{Output: filepath.Join(t.TempDir(), "flight.dat"), RingSize: smallestRing, SaveRequests: requests}
		started := time.Now()
		_, saves, err := run(t, trace, play(t, "ok", "ok", "no-listener", "ok"))
		if err != nil || !slices.Equal(saves, []string{"1", "3"}) || time.Since(started) != 3*time.Second {
			t.Errorf("saved %q in %v: %v", saves, time.Since(started), err)
		}
	})
}

func TestFailureThatIsFilteredOutDoesNotEndTheFlightRecorder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trace := Trace{Output: filepath.Join(t.TempDir(), "flight.dat"), RingSize: smallestRing, Filter: conn.Filter{Port: 1}, Until: Until{Duration: time.Minute}}
		if _, saves, err := run(t, trace, play(t, "no-listener", "ok")); err != nil || !slices.Equal(saves, []string{"2"}) {
			t.Errorf("saved %q: %v", saves, err)
		}
	})
}

func TestFlightRecorderLetsItsCommandFinishAndKeepsTheFailure(t *testing.T) {
	input, release := io.Pipe()
	command := exec.Command("sh", "-c", "cat; exit 3")
	command.Stdin = input
	p := play(t, "no-listener", "ok")
	p.pause = time.Millisecond
	trace := Trace{Output: filepath.Join(t.TempDir(), "flight.dat"), RingSize: smallestRing, Until: Until{Command: command}, Printer: &printer{}}
	saves := 0
	trace.Saved = func(string) { saves++ }
	trace.Started = func() {
		go func() {
			<-p.done
			release.Close()
		}()
	}
	result, err := trace.Run(p.session(t))
	if content, _ := os.ReadFile(trace.Output); err != nil || result.Status != 3 || saves != 1 || string(content) != traceDatMagic+"1" {
		t.Errorf("%+v, %v; %d saves, the last %q", result, err, saves, content)
	}
}

func TestFailedSaveIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := play(t, "no-listener")
		p.saveErr = syscall.ENOSPC
		if _, saves, err := run(t, Trace{Output: filepath.Join(t.TempDir(), "flight.dat"), RingSize: smallestRing}, p); !errors.Is(err, syscall.ENOSPC) || saves != nil {
			t.Errorf("saved %q: %v", saves, err)
		}
	})
}

func TestTraceEndsWhenItCannotPrint(t *testing.T) {
	for failure, want := range map[error]error{syscall.EPIPE: nil, syscall.ENOSPC: syscall.ENOSPC} {
		synctest.Test(t, func(t *testing.T) {
			p := play(t, "ok", "ok")
			if _, _, err := run(t, Trace{Printer: &printer{err: failure}}, p); !errors.Is(err, want) || p.played != 1 {
				t.Errorf("%v: %v after %d scenarios", failure, err, p.played)
			}
		})
	}
}

func TestTraceOverwritesOnlyATrace(t *testing.T) {
	for content, want := range map[string]string{"notes": "notes", traceDatMagic + "old": traceDatMagic + "1"} {
		synctest.Test(t, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "out")
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
			_, _, err := run(t, Trace{Output: path, Until: Until{Duration: time.Minute}}, play(t, "ok"))
			if got, _ := os.ReadFile(path); string(got) != want || (err != nil) != (content == want) {
				t.Errorf("%q became %q: %v", content, got, err)
			}
		})
	}
}

func TestWaitGivesTheStatusOfACommandThatEndedByItself(t *testing.T) {
	for script, want := range map[string]int{"true": 0, "exit 7": 7, "kill -KILL $$": 137} {
		if status, err := new(player).session(t).Wait(Until{Command: exec.Command("sh", "-c", script)}); status != want || err != nil {
			t.Errorf("%s: %d, %v", script, status, err)
		}
	}
	slow := exec.Command("sleep", "600")
	if status, err := new(player).session(t).Wait(Until{Duration: time.Millisecond, Command: slow}); status != 0 || err != nil {
		t.Errorf("a command that was cut short: %d, %v", status, err)
	}
}

func TestStartFailsOnlyForProbesThatAreNeeded(t *testing.T) {
	for need, want := range map[Need]error{QPProbes: record.ErrNoTimers, ConnectionEvents: nil} {
		p := &player{probeErr: record.ErrNoTimers}
		err := p.session(t).Start(record.Options{}, need)
		stopped := false
		select {
		case <-p.stop:
			stopped = true
		default:
		}
		if !errors.Is(err, want) || stopped != (want != nil) {
			t.Errorf("%+v: %v; stopped: %v", need, err, stopped)
		}
	}
}
