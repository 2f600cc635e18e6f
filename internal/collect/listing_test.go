package collect

import (
	"fmt"
	"strings"
	"testing"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/linux/pseudofs/pseudofstest"
	"rdmascope/internal/snapshot"
)

func TestWhatIsListedWhere(t *testing.T) {
	const (
		fixed   = "0 T rdma_restrack_del\t[ib_core]\n0 T rdma_restrack_begin_del\t[ib_core]\n"
		unfixed = "0 T rdma_restrack_del\t[ib_core]\n"
		all     = "[pd qp cm_id]"
	)
	for _, c := range []struct {
		device, symbols string
		listing         Listing
		last            bool
		want, why       string
	}{
		{"mlx5_0", unfixed, ListIfSafe, true, "[]", "on this kernel"},
		{"mlx5_0", "", ListIfSafe, true, "[]", "cannot be read"},
		{"mlx5_0", fixed, ListIfSafe, true, all, ""},
		{"rxe0", unfixed, ListIfSafe, true, all, ""},
		{"mlx5_0", unfixed, ListAlways, true, all, ""},
		{"mlx5_0", unfixed, "", false, "[qp cm_id]", ""},
		{"mlx5_0", fixed, "", false, all, ""},
		{"rxe0", unfixed, "", false, all, ""},
	} {
		files := map[string]string{
			"sys/class/infiniband/mlx5_0": "-> ../../devices/pci0000:00/0000:00:03.0/infiniband/mlx5_0",
			"sys/class/infiniband/rxe0":   "-> ../../devices/virtual/infiniband/rxe0",
		}
		if c.symbols != "" {
			files["proc/kallsyms"] = c.symbols
		}
		root := pseudofs.At(pseudofstest.Tree(t, files))
		r := newRun(Folder(root, root.Sub("sys"), Options{Listing: c.listing, Kinds: []snapshot.Kind{snapshot.KindPD, snapshot.KindQP, snapshot.KindCMID}}))
		got := fmt.Sprintf("%v", sampling{run: r, last: c.last}.kindsToList(target{name: c.device, presence: snapshot.Listed}))
		counted := r.snap.CountedOnly()
		if got != c.want || (len(counted) > 0) != (c.why != "") {
			t.Errorf("%+v: lists %s, and records %v", c, got, r.snap.Sources)
		} else if c.why != "" && (!strings.Contains(counted[0].Reason, c.why) || !strings.Contains(counted[0].Reason, "--list-objects always")) {
			t.Errorf("%+v: the reason is %q", c, counted[0].Reason)
		}
	}
}
