package check

import (
	"errors"
	"fmt"

	"rdmascope/internal/check/result"
)

// Skip is the error of a check that cannot run here. It says why, and what would let it run.
type Skip string

func (s Skip) Error() string { return string(s) }

// ErrNoDevice is the skip on a host without RDMA.
const ErrNoDevice Skip = `no RDMA device: add a soft one with "rdma link add rxe0 type rxe netdev NETDEV", or run "rdmascope lab check"`

// Skipf returns a Skip.
func Skipf(format string, args ...any) error { return Skip(fmt.Sprintf(format, args...)) }

// IsSkip reports whether err is a Skip.
func IsSkip(err error) bool { return errors.As(err, new(Skip)) }

// Problemf returns a problem. The first line of seen must say what happened without the help of expected.
func Problemf(expected, seen string, args ...any) result.Problem {
	return result.Problem{Expected: expected, Seen: fmt.Sprintf(seen, args...)}
}

// Wrap turns an error into a problem that reads "what: err". what is empty if the error stands alone. Wrap returns nil,
// a skip and a problem unchanged.
func Wrap(err error, expected, what string) error {
	switch {
	case err == nil || IsSkip(err) || errors.As(err, new(result.Problem)):
		return err
	case what == "":
		return Problemf(expected, "%v", err)
	}
	return Problemf(expected, "%s: %v", what, err)
}
