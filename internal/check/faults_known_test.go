package check

import (
	"testing"

	"rdmascope/internal/check/watch"
	"rdmascope/internal/ib"
)

func TestAllOfARequestIsSparedOnlyUnderLockdep(t *testing.T) {
	for _, c := range []struct {
		watched  watch.Detector
		protocol ib.Protocol
		want     *knownBug
	}{
		{watch.Lockdep, ib.ProtocolRoCE, &requestNestingBug},
		{watch.Lockdep, ib.ProtocolIWARP, &requestEventBug},
		{watch.KASAN, ib.ProtocolRoCE, &requestEventBug},
	} {
		trial := &trial{runner: &runner{report: &Report{Watched: []watch.Detector{c.watched}}}, ports: []port{{protocol: c.protocol}}}
		if got := trial.bugInRequests(); got != c.want {
			t.Errorf("%s on %s: spared %s", c.watched, c.protocol, got.what)
		}
	}
}
