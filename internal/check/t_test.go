package check

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"rdmascope/internal/check/result"
)

func TestConclude(t *testing.T) {
	problem := Problemf("it works", "the command ended with exit status 3, after printing:\nstarting\nbroken")
	for name, c := range map[string]struct {
		incomplete bool
		err        error
		status     result.Status
		summary    string
	}{
		"pass":                    {false, nil, result.Pass, "proved"},
		"skip":                    {false, Skip("needs root"), result.Skip, "needs root"},
		"incomplete":              {true, nil, result.Skip, "half was not tested"},
		"incomplete, then failed": {true, problem, result.Fail, "the command ended with exit status 3, after printing: broken"},
		"plain error":             {false, errors.New("no socket"), result.Fail, "the check could not be carried out: no socket"},
		"a skip hides no error":   {false, errors.Join(Skip("no NFS"), errors.New("no socket")), result.Fail, "the check could not be carried out: no socket"},
		"a joined skip":           {false, errors.Join(Skip("no NFS"), nil), result.Skip, "no NFS"},
	} {
		subject := NewT(t.Context(), "x", 1, nil)
		subject.Summarize("proved")
		if c.incomplete {
			subject.Incompletef("half was not tested")
		}
		if got := subject.Conclude(c.err); got.Status != c.status || got.Summary != c.summary {
			t.Errorf("%s: got %s, %q", name, got.Status, got.Summary)
		}
	}
}

func TestPollEndsAtItsLimitOrOnInterruption(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		subject, began := NewT(ctx, "x", 1, nil), time.Now()
		for _, c := range []struct {
			doneAt, endsAt time.Duration
			want           bool
		}{{5 * time.Second, 5 * time.Second, true}, {time.Hour, 65 * time.Second, false}, {time.Hour, 90 * time.Second, false}} {
			got := subject.Poll(time.Minute, time.Second, func() bool { return time.Since(began) >= c.doneAt })
			if got != c.want || time.Since(began) != c.endsAt {
				t.Errorf("got %v after %s, want %+v", got, time.Since(began), c)
			}
		}
	})
}
