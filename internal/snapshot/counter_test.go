package snapshot_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

func TestCounterDeltaTellsRiseFromResetAndMissing(t *testing.T) {
	counter := func(name string, value uint64) snapshot.Counter {
		return snapshot.Counter{Group: "counters", Name: name, Value: opt.Of(value)}
	}
	unreadable := func(name string) snapshot.Counter { return snapshot.Counter{Group: "counters", Name: name} }
	before := snapshot.Counters{
		counter("rose", 1), counter("reset", 9), counter("still", 4), counter("lost", 4), unreadable("found"), counter("port_rcv_data", 1),
	}
	after := snapshot.Counters{
		counter("rose", 7), counter("still", 4), counter("reset", 2), unreadable("lost"), counter("found", 4), counter("new", 4), counter("port_rcv_data", 3),
	}
	var got []string
	for c, d := range after.Since(before) {
		got = append(got, fmt.Sprintf("%s %v %v %v %v %v", c.Name, d.Rose(), d.WentBack(), d.Rise(), d.Difference(), d.PerSecond(2*time.Second)))
		if one := after.Delta(before, c.Group, c.Name); one != d {
			t.Errorf("%s: Delta gives %v, and Since %v", c.Name, one, d)
		}
		if d.PerSecond(0).OK {
			t.Errorf("%s has a rate over no time", c.Name)
		}
	}
	want := []string{
		"rose true false {6 true} {6 true} {3 true}",
		"still false false {0 true} {0 true} {0 true}",
		"reset false true {0 false} {-7 true} {0 false}",
		"lost false false {0 false} {0 false} {0 false}",
		"found false false {0 false} {0 false} {0 false}",
		"new false false {0 false} {0 false} {0 false}",
		"port_rcv_data true false {8 true} {8 true} {4 true}",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}
