package state

import (
	"io"
	"testing"

	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
	"rdmascope/internal/snapshot/snapshottest"
)

// listingOf gives a function that lists so many QPs as text.
func listingOf(t testing.TB, count int) func() {
	s := snapshottest.Host()
	objects := s.Latest().Device("mlx5_4").Objects
	qp := objects[snapshot.KindQP][2]
	objects[snapshot.KindQP] = nil
	for i := range count {
		qp.ID = uint32(100 + i)
		objects[snapshot.KindQP] = append(objects[snapshot.KindQP], qp)
	}
	q, err := query.Parse([]string{"qp"}, query.Options{})
	if err != nil {
		t.Fatal(err)
	}
	rows := q.Rows(s)
	if len(rows) != count {
		t.Fatalf("%d rows", len(rows))
	}
	return func() {
		if err := Objects(io.Discard, Format{}, s, q, rows); err != nil {
			t.Fatal(err)
		}
	}
}

func TestListingAllocatesNothingForEachRow(t *testing.T) {
	const count = 10_000
	if allocations := testing.AllocsPerRun(1, listingOf(t, count)); allocations > count/100 {
		t.Errorf("%v allocations for %d QPs", allocations, count)
	}
}

func BenchmarkObjects(b *testing.B) {
	list := listingOf(b, 100_000)
	b.ReportAllocs()
	for b.Loop() {
		list()
	}
}
