package top

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"rdmascope/internal/doctor"
	"rdmascope/internal/finding"
	"rdmascope/internal/golden"
	"rdmascope/internal/ib"
	"rdmascope/internal/monitor/result"
	"rdmascope/internal/opt"
	"rdmascope/internal/property"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline/timelinetest"
)

// sampleSurvey has a finding of its own, so that the golden files do not follow the doctor's wording.
func sampleSurvey(context.Context) (*result.Survey, error) {
	s := snapshottest.Host()
	return &result.Survey{Snapshot: s, Holdings: result.HoldingsOf(s), Report: &doctor.Report{Findings: []*finding.Finding{{
		ID: "qp-error", Severity: finding.Error, Summary: "QP 9 of 保存 (900) is in the error state, " + strings.Repeat("and so on ", 9),
		Evidence: []string{"it was in \x1b[2JRTS"}, Fix: finding.Fix{Advice: "Restart it."},
	}}}}, nil
}

func sampleScreen(t *testing.T) *screen {
	t.Helper()
	s := newScreen(Options{Untraced: "run as root to trace"})
	if err := s.readOnce(t.Context(), sampleSurvey); err != nil {
		t.Fatal(err)
	}
	s.width, s.height = 80, 24
	return s
}

func (s *screen) after(input string) string {
	keys, _ := decodeKeys(input)
	for _, k := range keys {
		s.press(k)
	}
	var out strings.Builder
	for _, l := range s.frame() {
		fmt.Fprintln(&out, strings.TrimRight(l.paint(text.Style{}, s.width), " "))
	}
	return strings.NewReplacer("\x1b[7m", "«", "\x1b[0m", "»").Replace(out.String())
}

func TestFrames(t *testing.T) {
	s := sampleScreen(t)
	var frames bytes.Buffer
	for _, input := range []string{"", "2\r", "3\rssr", "4", "6\r", "1/STORE 900\r", "\x1b3G"} {
		fmt.Fprintf(&frames, "== after %q\n%s", input, strings.ReplaceAll(s.after(input), "\n\n\n", "\n"))
	}
	golden.Equal(t, "frames.txt", frames.Bytes())
}

func TestJSON(t *testing.T) {
	var out bytes.Buffer
	if err := PrintJSON(t.Context(), &out, Options{Survey: sampleSurvey}); err != nil {
		t.Fatal(err)
	}
	golden.Equal(t, "frame.json", out.Bytes())
}

func TestAnyKeysAtAnySizeStayOnTheScreen(t *testing.T) {
	base := sampleScreen(t)
	property.Check(t, func(t *rapid.T) {
		s := newScreen(Options{})
		s.model = base.model
		for _, input := range rapid.SliceOfN(rapid.SampledFrom(strings.Split("1 2 3 4 5 6 \r \r \t \x1b s S r j G g / ? p 保 \x7f \x1b[6~", " ")), 1, 30).Draw(t, "keys") {
			s.width, s.height = rapid.IntRange(1, 200).Draw(t, "width"), rapid.IntRange(1, 50).Draw(t, "height")
			lines := slices.Collect(strings.Lines(strings.NewReplacer("«", "", "»", "").Replace(s.after(input))))
			if len(lines) != s.height || slices.ContainsFunc(lines, func(l string) bool { return text.Width(l) > s.width+1 || strings.Contains(l, "\x1b") }) {
				t.Fatalf("%d×%d:\n%s", s.width, s.height, strings.Join(lines, ""))
			}
		}
	})
}

func TestFailuresAreNoticedWithoutATrace(t *testing.T) {
	s := sampleScreen(t)
	s.failures = nil
	reading := func(second int, state ib.PortState, rejections uint64) {
		host := snapshottest.Host()
		host.Devices[0].Ports[0].State = opt.Of(state)
		sample := host.Latest().Devices["mlx5_4"]
		sample.CountedAt = sample.CountedAt.Add(time.Duration(second) * time.Second)
		sample.Counters[1] = append(sample.Counters[1], snapshot.Counter{Group: snapshot.CMRxMsgs, Name: "rej", Value: opt.Of(rejections)})
		s.addReading(host)
	}
	reading(1, ib.PortActive, 5)
	reading(2, ib.PortActive, 5)
	if len(s.failures) > 0 {
		t.Errorf("old totals gave %v", s.failures)
	}
	reading(3, ib.PortDown, 7)
	reading(4, ib.PortDown, 8)
	if f := s.failures; len(f) != 2 || f[0].times != 3 || f[0].ID != finding.Rejected || f[1].ID != finding.PortDown || f[1].Summary != "the port went from ACTIVE to DOWN" {
		t.Error(f)
	}
}

func TestTracedFailuresAreCountedByPeerAndCause(t *testing.T) {
	s, tracer := sampleScreen(t), NewTracer()
	s.failures = nil
	trace := timelinetest.Lossy{Random: rand.New(rand.NewPCG(1, 2))}
	for _, name := range []string{"no-listener", "ok", "no-listener"} {
		trace.Play(timelinetest.Scenario(t, name+".client.txt"), tracer.Add, tracer.Advance)
	}
	tracer.Advance(trace.Now + time.Minute)
	for _, f := range tracer.take() {
		s.addFailure(f)
	}
	if f := s.failures; len(f) != 1 || f[0].times != 2 || f[0].ID != finding.NoListener {
		t.Fatal(f)
	}
	if frame := s.after("5\r"); !strings.Contains(frame, "The latest: 192.0.2.") || !strings.Contains(frame, finding.NoListener.Fix().Advice[:16]) {
		t.Error(frame)
	}
}

func TestFailuresAreBounded(t *testing.T) {
	var failures failureList
	for i := range 2 * maxFailures {
		failures.add(newFailure(time.Time{}, finding.PortDown, fmt.Sprint(i), "down"))
	}
	if len(failures) != maxFailures || failures[0].subject() != fmt.Sprint(2*maxFailures-1) {
		t.Errorf("%d failures, the newest of %s", len(failures), failures[0].subject())
	}
}

func TestSparkline(t *testing.T) {
	if got := sparkline([]float64{0, 1, 50, 100}, 5); got != " ▁▂▅█" {
		t.Errorf("%q", got)
	}
}

func TestAKeyMayArriveInPieces(t *testing.T) {
	first, rest := decodeKeys("a\x1b[1;5A\x1b[5")
	second, rest := decodeKeys(rest + "~\xe4")
	if got := fmt.Sprintf("%s %s %q", first, second, rest); got != `[a] [page-up] "\xe4"` {
		t.Error(got)
	}
}

func FuzzKeys(f *testing.F) {
	f.Add("3\r/\x1b[A\xff\r")
	f.Fuzz(func(t *testing.T, input string) { sampleScreen(t).after(input) })
}
