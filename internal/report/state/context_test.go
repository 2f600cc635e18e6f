package state

import (
	"strings"
	"testing"

	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
	"rdmascope/internal/snapshot/snapshottest"
)

func TestContextsAreShownOnlyWithDriverDetails(t *testing.T) {
	s := snapshottest.Captured()
	for _, o := range s.Latest().Device("mlx5_4").Objects[snapshot.KindQP] {
		if o.ID == 21 {
			o.QP.RQPN.V++
		}
	}
	for _, c := range []struct {
		kind string
		json bool
		want string
	}{
		{"qp", false, "last-acked-psn 9107956 unacknowledged 3\n    sends 3/128 blocks"},
		{"qp", false, "the context is not decoded: its remote QP is 20"},
		{"qp", true, `"context":{"ack_timeout":17,`},
		{"qp", true, `"context_error":"its remote QP is 20`},
		{"cq", false, "status ok unpolled 2/256 completions"},
		{"cq", true, `"context":{"number":5,`},
	} {
		for details := 1; details <= 2; details++ {
			q, err := query.Parse([]string{c.kind}, query.Options{Details: details})
			if err != nil {
				t.Fatal(err)
			}
			var out strings.Builder
			if err := Objects(&out, Format{JSON: c.json}, s, q, q.Rows(s)); err != nil || strings.Contains(out.String(), c.want) != (details == 2) {
				t.Errorf("%q with %d details: %v\n%s", c.want, details, err, &out)
			}
		}
	}
}

func TestADumpListsTheAdaptersQueuesThatHoldWork(t *testing.T) {
	for details, want := range []int{1, 2} {
		var out strings.Builder
		err := Dump(&out, Format{Details: details}, "a.tar.gz", snapshottest.Captured())
		if err != nil || strings.Count(out.String(), "7 of 7") != want || !strings.Contains(out.String(), "2/256 completions") {
			t.Errorf("with %d details: %v\n%s", details, err, &out)
		}
	}
}
