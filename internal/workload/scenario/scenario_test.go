package scenario

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"rdmascope/internal/verbs"
)

func TestAFailureSaysWhatHappened(t *testing.T) {
	withData := func(data ...byte) verbs.Event { return verbs.Event{Params: verbs.Params{Data: data}} }
	for want, run := range map[string]func(*runner){
		"the ACK timeout of the client's QP is 17 instead of 13": func(s *runner) { equal(s, "the ACK timeout of the client's QP", 17, 13) },
		"the state of the QP is RTS instead of ERR":              func(s *runner) { s.expectState("the QP", verbs.ReadyToSend, verbs.InError) },
		"creating a QP failed: out of memory":                    func(s *runner) { s.must("creating a QP", errors.New("out of memory")) },
		"binding succeeded, but should fail with EADDRINUSE":     func(s *runner) { s.expectErrno(unix.EADDRINUSE, "binding", nil) },
		"binding should fail with EADDRINUSE, but gave: permission denied": func(s *runner) {
			s.expectErrno(unix.EADDRINUSE, "binding", unix.EACCES)
		},
		"only 1 of the 2 bytes of the private data in the reply arrived": func(s *runner) {
			s.expectPrivateData("reply", withData(1), []byte{1, 2})
		},
		"byte 1 of the private data in the reply arrived as 0x09 instead of 0x00": func(s *runner) {
			s.expectPrivateData("reply", withData(1, 9), []byte{1})
		},
		"destroying the scenario's objects failed: busy": func(s *runner) { s.cleanup(func() error { return errors.New("busy") }) },
		"": func(s *runner) {
			equal(s, "a value", 1, 1)
			s.must("a call", nil)
			s.expectErrno(unix.EINVAL, "a call", unix.EINVAL)
			s.expectPrivateData("reply", withData(1, 0), []byte{1})
		},
	} {
		if got := new(runner).run(run); got.Seen != want || (got.Expected == "") != (want == "") {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}
