package nldev

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
	"rdmascope/internal/snapshot"
)

func dense(count int) *fakeKernel {
	k := &fakeKernel{qps: map[uint32]fakeQP{1<<snapshot.QPNBits | 1: {port: 1}, 2<<snapshot.QPNBits | 1: {port: 2}}, perPart: 400}
	for i := range uint32(count) {
		k.qps[i+16] = fakeQP{port: 1 + i%2}
	}
	return k
}

func (k *fakeKernel) keys(query Query) []uint32 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(k.qps)), func(key uint32) bool {
		qp := k.qps[key]
		return qp.own && !query.DriverOwn || query.Port != 0 && qp.port != query.Port
	})
}

func (k *fakeKernel) list(query Query) (keys []uint32, err error) {
	objects, err := k.conn().Objects(context.Background(), twoPorts, snapshot.KindQP, query)
	for _, o := range objects {
		keys = append(keys, o.Key())
	}
	return keys, err
}

func drawKernel(t *rapid.T, failures bool) (*fakeKernel, Query) {
	k := dense(0)
	k.perPart = rapid.IntRange(1, 9).Draw(t, "per part")
	for _, key := range rapid.SliceOfN(rapid.Uint32Range(2, 3000), 0, 60).Draw(t, "numbers") {
		oddity := rapid.IntRange(0, 9).Draw(t, "oddity")
		k.qps[key] = fakeQP{port: rapid.Uint32Range(0, 2).Draw(t, "port"), driver: oddity == 7 || oddity == 8, own: oddity == 8, fails: failures && oddity == 9}
		if qp := k.qps[key]; qp.own && qp.port == 0 {
			delete(k.qps, key)
		}
	}
	return k, Query{Port: rapid.Uint32Range(0, 2).Draw(t, "wanted port"), DriverOwn: rapid.Bool().Draw(t, "driver QPs")}
}

func TestEveryQPIsListedOnceWhateverFails(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		k, query := drawKernel(t, true)
		got, err := k.list(query)
		if want := k.keys(query); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v (%v)", got, want, err)
		}
		incomplete, broke := errors.AsType[*IncompleteError](err)
		if broke != slices.ContainsFunc(got, func(key uint32) bool { return k.qps[key].fails }) || broke && incomplete.Missing != 0 {
			t.Fatalf("error: %v", err)
		}
	})
}

func TestChurnCostsNoLastingQP(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		k := dense(rapid.IntRange(1, 100).Draw(t, "count"))
		k.perPart = rapid.IntRange(1, 9).Draw(t, "per part")
		lasting := maps.Clone(k.qps)
		k.afterPart = func() {
			for _, key := range rapid.SliceOfN(rapid.Uint32Range(2, 120), 0, 4).Draw(t, "toggled") {
				if _, exists := k.qps[key]; exists {
					delete(k.qps, key)
					delete(lasting, key)
				} else {
					k.qps[key] = fakeQP{port: 1}
				}
			}
		}
		got, err := k.list(Query{})
		if err != nil || len(slices.Compact(slices.Clone(got))) != len(got) {
			t.Fatalf("got %v, %v", got, err)
		}
		for key := range lasting {
			if !slices.Contains(got, key) {
				t.Fatalf("%d is missing from %v", key, got)
			}
		}
	})
}

func TestLargeListings(t *testing.T) {
	const count = scanFrom + 1000
	for name, c := range map[string]struct {
		change func(*fakeKernel)
		query  Query
		linear bool
	}{
		"dense":               {func(*fakeKernel) {}, Query{}, true},
		"one port":            {func(*fakeKernel) {}, Query{Port: 2}, true},
		"the driver's own QP": {func(k *fakeKernel) { k.qps[20] = fakeQP{port: 1, driver: true} }, Query{}, true},
		"a gap":               {func(k *fakeKernel) { k.qps[count+3000] = fakeQP{port: 1} }, Query{}, true},
		"a far QP":            {func(k *fakeKernel) { k.qps[9_000_000] = fakeQP{port: 1} }, Query{}, false},
		"a QP in RESET":       {func(k *fakeKernel) { k.qps[count] = fakeQP{} }, Query{}, false},
		"an old kernel":       {func(k *fakeKernel) { k.old = true }, Query{}, false},
	} {
		t.Run(name, func(t *testing.T) {
			k := dense(count)
			c.change(k)
			got, err := k.list(c.query)
			if want := k.keys(c.query); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%d QPs, want %d; %v", len(got), len(want), err)
			}
			if c.linear && (k.walked > 1000 || k.queries > len(got)+5) {
				t.Errorf("the dump walked over %d QPs, and %d were queried", k.walked, k.queries)
			}
		})
	}
}

func TestAskingByNumberQueriesNoOthers(t *testing.T) {
	k := dense(1000)
	got, err := k.list(Query{IDs: []uint32{1, 5, 16, 17}, Port: 2})
	if want := []uint32{17, 2<<snapshot.QPNBits | 1}; err != nil || !slices.Equal(got, want) || k.queries != 2 {
		t.Errorf("got %v, %v, after %d queries", got, err, k.queries)
	}
	k.qps[500] = fakeQP{}
	for _, k.old = range []bool{false, true} {
		if got, err := k.list(Query{IDs: []uint32{500}}); err != nil || !slices.Equal(got, []uint32{500}) {
			t.Errorf("a QP without a port, old kernel %t: got %v, %v", k.old, got, err)
		}
	}
}

func TestPacerSpreadsQueries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		if _, err := dense(998).list(Query{Pacer: NewPacer(100)}); err != nil || time.Since(start).Round(time.Second) != 10*time.Second {
			t.Errorf("1000 QPs at 100 a second took %v; %v", time.Since(start), err)
		}
	})
}

func TestRawContextsGoToTheirObjects(t *testing.T) {
	k := dense(100)
	objects, _ := k.conn().Objects(t.Context(), twoPorts, snapshot.KindQP, Query{})
	raw, err := k.conn().RawContexts(t.Context(), twoPorts, objects, Query{})
	if err != nil || len(raw) != len(objects) || raw[70][0] != byte(objects[70].ID) {
		t.Errorf("got %v, %v", raw, err)
	}
	k.old = true
	if _, err := k.conn().RawContexts(t.Context(), twoPorts, objects, Query{}); !errors.Is(err, ErrNoRaw) {
		t.Errorf("got %v", err)
	}
}
