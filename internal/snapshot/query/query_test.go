package query

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

func ask(words string, options Options) (ids []uint32, err error) {
	s := snapshottest.Host()
	q, err := Parse(strings.Fields(words), options)
	if err != nil {
		return nil, err
	}
	for _, row := range q.Rows(s) {
		ids = append(ids, row.Object.ID)
	}
	return ids, q.Link.Check(s)
}

func TestFilters(t *testing.T) {
	for words, want := range map[string]string{
		"qp": "[6 5 11 1 4 9]", "sh qp link mlx5_4/": "[6 5 11 1 4 9]", "qp link mlx5_4/2": "[4 9]", "qp mlx5_4/-": "[6]",
		"qp lqpn 1,4-9 state rts": "[5 1 4]", "qp lqpn 0xb": "[11]", "qp pid 0-700": "[6 5]", "qp process 700": "[6 5 4]",
		"qp comm train": "[6 5 4]", "qp comm st*,ib_core": "[1 9]", "qp comm [ib_core]": "[1]",
		"qp owner slurm:42": "[6 5 4]", "qp owner unit": "[9]", "qp owner 4": "[]",
		"qp cgroup /system.slice/": "[9]", "qp cgroup job_42": "[6 5 4]", "qp cgroup /job_42": "[]",
		"qp peer 198.51.100.0/24": "[4]", "qp peer 198.51.100.9:1": "[]", "cm_id src-addr ::ffff:198.51.100.7 transport-type ib": "[3]",
		"mr rkey 0xabcd": "[21]",
	} {
		if got, err := ask(words, Options{}); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v; want %s", words, got, err, want)
		}
	}
	if got, _ := ask("qp link mlx5_4/1", Options{Details: 2, Sort: "-pid,lqpn"}); fmt.Sprint(got) != "[5 1 2 11]" {
		t.Errorf("sorted, with the driver's QP: %v", got)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for words, want := range map[string]string{
		"qp link mlx5_4/0": "has no port 0: there are mlx5_4/1, mlx5_4/2", "qp link mlx5_4/3": "has no port 3", "show mlx5_9": `no device "mlx5_9"`,
		"qp lqpn 9-4": "neither a number nor a range", "qp pid": "pid needs a value", "qp state READY": "none of RESET, INIT",
		"cq lqpn 1": "no such filter for cq", "qp display pid,x": `display: "x" is none of`, "pid 5": "need a kind", "qp peer gpu8": "is not an IP address",
	} {
		if _, err := ask(words, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", words, err, want)
		}
	}
}

func TestOnlyWhatTheAnswerNeedsIsRead(t *testing.T) {
	for words, want := range map[string]string{"qp": "[qp] map[]", "qp peer ::1 lqpn 3,7-8": "[qp cm_id] map[qp:[3 7 8]]", "qp lqpn 0-9999999": "[qp] map[]", "": "[] map[]"} {
		if q, _ := Parse(strings.Fields(words), Options{}); fmt.Sprintf("%v %v", q.Needs(), q.IDs()) != want {
			t.Errorf("%s: needs %v, %v", words, q.Needs(), q.IDs())
		}
	}
}

func TestAListMatchesTheNumbersThatItAsksFor(t *testing.T) {
	all, _ := ask("qp", Options{})
	property.Check(t, func(t *rapid.T) {
		first := rapid.IntRange(0, 12).Draw(t, "first")
		words := fmt.Sprintf("qp lqpn %d-%d,%d", first, first+rapid.IntRange(0, 5).Draw(t, "length"), rapid.IntRange(0, 12).Draw(t, "single"))
		q, _ := Parse(strings.Fields(words), Options{})
		want := slices.DeleteFunc(slices.Clone(all), func(id uint32) bool { return !slices.Contains(q.IDs()[snapshot.KindQP], id) })
		if got, err := ask(words, Options{}); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("show qp link mlx5_4/1 lqpn 1,4-9 display pid,comm", "", "-pid")
	f.Add("cgroup a/* peer ::/0", "owner,state", "count")
	s := snapshottest.Host()
	f.Fuzz(func(t *testing.T, words, by, sort string) {
		q, err := Parse(strings.Split(words, " "), Options{By: by, Sort: sort})
		if err != nil {
			return
		}
		q.IDs()
		rows, counted := q.Rows(s), 0
		for _, total := range q.Totals(rows) {
			counted += total.All
		}
		if BuildTree(rows); counted != len(rows) {
			t.Errorf("the totals hold %d of %d rows", counted, len(rows))
		}
	})
}
