package baseline

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rdmascope/internal/check"
	"rdmascope/internal/check/checktest"
	"rdmascope/internal/check/result"
	"rdmascope/internal/check/shared/cmcount"
	"rdmascope/internal/snapshot"
)

func withEvents(events ...string) check.Check {
	return (&baselineCheck{
		listEvents: func() ([]string, error) { return events, nil },
		readLog:    func() ([]snapshot.LogRecord, error) { return nil, nil },
	}).describe()
}

// record runs the check, replaces some of its files, and returns their folder.
func record(t *testing.T, h *checktest.Host, replace map[string]string) string {
	t.Helper()
	h.Run(t, withEvents("ib_cma:a", "ib_cma:b")).Want(result.Pass, "saved 2 trace events")
	for name, content := range replace {
		if err := os.WriteFile(filepath.Join(h.Out, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return h.Out
}

func TestComparison(t *testing.T) {
	for name, c := range map[string]struct {
		replace map[string]string
		status  result.Status
		says    string
	}{
		"the same":                {nil, result.Pass, "2 trace events and 44 counters"},
		"a new event":             {map[string]string{eventsFile: "ib_cma:a"}, result.Pass, "nothing has gone"},
		"an event has gone":       {map[string]string{eventsFile: "ib_cma:a\nib_cma:c"}, result.Fail, "the kernel has lost 1 trace event"},
		"no events":               {map[string]string{eventsFile: ""}, result.Skip, "lists no trace event"},
		"only comments":           {map[string]string{eventsFile: "\ufeff# none\n\n"}, result.Skip, "lists no trace event"},
		"no counters":             {map[string]string{countersFile: ""}, result.Skip, "lists no counter"},
		"a port without counters": {map[string]string{countersFile: "counter_root=/rxe0/ports/1"}, result.Skip, "lists no counter for rxe0/1"},
		"gone beside a gap":       {map[string]string{countersFile: "", eventsFile: "ib_cma:c"}, result.Fail, "ib_cma:c"},
	} {
		t.Run(name, func(t *testing.T) {
			reference := record(t, checktest.NewHost(t), c.replace)
			checktest.NewHost(t).Run(t, withEvents("ib_cma:a", "ib_cma:b"), "--baseline", reference).Want(c.status, c.says)
		})
	}
}

func TestACounterThatHasGoneFails(t *testing.T) {
	h := checktest.NewHost(t)
	delete(h.Counts, cmcount.Sent("req"))
	h.Run(t, withEvents("ib_cma:a", "ib_cma:b"), "--baseline", record(t, checktest.NewHost(t), nil)).Want(result.Fail, "rxe0/1 has lost 1 counter", "cm_tx_msgs.req")
}

func TestAHostWithoutCountersNeedsNoneInItsBaseline(t *testing.T) {
	before, after := checktest.NewHost(t), checktest.NewHost(t)
	before.Counts, after.Counts = nil, nil
	after.Run(t, withEvents("ib_cma:a", "ib_cma:b"), "--baseline", record(t, before, nil)).Want(result.Pass, "0 counters")
}

func TestAnEmptyEnvFileIsRefused(t *testing.T) {
	for _, content := range []string{"", "\x00\x00\x00"} {
		if _, err := Load(record(t, checktest.NewHost(t), map[string]string{envFile: content})); err == nil || !strings.Contains(err.Error(), "env.txt is empty or damaged") {
			t.Errorf("%q: got %v", content, err)
		}
	}
}
