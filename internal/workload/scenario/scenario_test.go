package scenario

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"rdmascope/internal/verbs"
)

func TestAFailureSaysWhatHappened(t *testing.T) {
	withData := func(data ...byte) verbs.Event { return verbs.Event{Params: verbs.Params{Data: data}} }
	for want, run := range map[string]func(*S){
		"the ACK timeout of the client's QP is 17 instead of 13": func(s *S) { Equal(s, "the ACK timeout of the client's QP", 17, 13) },
		"creating a QP failed: out of memory":                    func(s *S) { s.Must("creating a QP", errors.New("out of memory")) },
		"binding succeeded, but should fail with EADDRINUSE":     func(s *S) { s.ExpectErrno(unix.EADDRINUSE, "binding", nil) },
		"binding should fail with EADDRINUSE, but gave: permission denied": func(s *S) {
			s.ExpectErrno(unix.EADDRINUSE, "binding", unix.EACCES)
		},
		"only 1 of the 2 bytes of the private data in the reply arrived": func(s *S) {
			s.ExpectPrivateData("reply", withData(1), []byte{1, 2})
		},
		"byte 1 of the private data in the reply arrived as 0x09 instead of 0x00": func(s *S) {
			s.ExpectPrivateData("reply", withData(1, 9), []byte{1})
		},
		"destroying the scenario's objects failed: busy": func(s *S) { s.Cleanup(func() error { return errors.New("busy") }) },
		"a value is 1 instead of 2 (case: outer; second)": func(s *S) {
			s.Case("outer", func() {
				s.Case("first", func() {})
				s.Case("second", func() { Equal(s, "a value", 1, 2) })
			})
		},
		"": func(s *S) {
			Equal(s, "a value", 1, 1)
			s.Must("a call", nil)
			s.ExpectErrno(unix.EINVAL, "a call", unix.EINVAL)
			s.ExpectPrivateData("reply", withData(1, 0), []byte{1})
		},
	} {
		if got := Play(t.Context(), Scenario{Run: run}, Setting{}, nil); got.Seen != want || (got.Expected == "") != (want == "") {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestASparedRowIsLeftOut(t *testing.T) {
	run := func(s *S) {
		for _, row := range []string{"spared", "other"} {
			s.Case(row, func() { s.Failf("it works", "it broke") })
		}
	}
	if got := Play(t.Context(), Scenario{Run: run}, Setting{SparedCases: []string{"spared"}}, nil); got.Seen != "it broke (case: other)" {
		t.Errorf("got %+v", got)
	}
}
