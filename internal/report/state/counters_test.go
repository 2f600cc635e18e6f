package state

import (
	"strings"
	"testing"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
	"rdmascope/internal/snapshot/snapshottest"
)

func TestSaturatedCountersAreMarked(t *testing.T) {
	for value, marked := range map[uint64]bool{254: false, 255: true} {
		s := snapshottest.Host()
		s.Latest().Devices[s.Devices[0].Name].Counters = map[uint32]snapshot.Counters{1: {
			{Group: "counters", Name: "link_downed", Value: opt.Of(value)}, {Group: "counters", Name: "symbol_error", Value: opt.Of(value)},
		}}
		for mark, format := range map[string]Format{"255  or more: saturated": {}, `"saturated":["counters.link_downed"]`: {JSON: true}} {
			var out strings.Builder
			err := Counters(&out, format, s, query.Link{})
			if err != nil || strings.Contains(out.String(), mark) != marked || strings.Count(out.String(), "saturated") > 1 {
				t.Errorf("at %d: %v\n%s", value, err, &out)
			}
		}
	}
}
