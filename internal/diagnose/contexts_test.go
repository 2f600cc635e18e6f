package diagnose

import (
	"testing"

	"rdmascope/internal/collect"
)

// serve and top read Needs all day, and each raw context costs a firmware command.
func TestNeedsHasNoRawContexts(t *testing.T) {
	if raw := Needs().Parts & (collect.RawContexts | collect.QPContexts | collect.CQContexts); raw != 0 {
		t.Errorf("it has the parts %#x", raw)
	}
}
