package record

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"rdmascope/internal/input/ring"
)

var geometry = ring.Geometry{LongSize: 8, PageSize: 4096}

// kept adds one old record on an idle CPU and many on a busy one, and returns the times that come back.
func kept(t *testing.T, s *store) (times []time.Duration) {
	s.add(&ring.Record{Time: 1, CPU: 3, Data: make([]byte, 60)})
	for i := range 999 {
		s.add(&ring.Record{Time: time.Duration(2 + i), Data: make([]byte, 60)})
	}
	cpus, err := s.cpuData()
	if err == nil {
		err = replay(geometry, cpus, func(r *ring.Record) { times = append(times, r.Time) })
	}
	if err != nil {
		t.Fatal(err)
	}
	return times
}

func TestStoreKeepsAll(t *testing.T) {
	spool, err := os.Create(filepath.Join(t.TempDir(), "spool"))
	if err != nil {
		t.Fatal(err)
	}
	defer spool.Close()
	for _, s := range []*store{{geometry: geometry}, {geometry: geometry, spool: spool}} {
		if times := kept(t, s); len(times) != 1000 || times[0] != 1 || times[999] != 1000 {
			t.Errorf("got %d", times)
		}
	}
}

func TestFlightRecorderKeepsTheLatestWithoutAGap(t *testing.T) {
	times := kept(t, &store{geometry: geometry, limit: 2})
	if n := len(times); n < 2*63 || n > 3*63 || times[n-1] != 1000 || times[0] != time.Duration(1001-n) {
		t.Errorf("got %d", times)
	}
}
