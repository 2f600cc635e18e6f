package watch

import (
	"strings"
	"testing"

	"rdmascope/internal/ib"
	"rdmascope/internal/linux/proc"
	"rdmascope/internal/snapshot"
)

func TestUsersWithoutAPIDOrACMID(t *testing.T) {
	qp := func(module string, number uint32, state ib.QPState) snapshot.Object {
		return snapshot.Object{Kind: snapshot.KindQP, ID: number, Kernel: module, QP: &snapshot.QP{State: state}}
	}
	for _, c := range []struct {
		object snapshot.Object
		want   string
	}{
		{snapshot.Object{Kind: snapshot.KindPD}, "another PID namespace"},
		{qp("ib_srp", 9, ib.QPStateRTS), "[ib_srp]"},
		{qp("ib_srpt", 9, ib.QPStateRTS), "[ib_srpt]"},
		{qp("ib_ipoib", 9, ib.QPStateRTS), "[ib_ipoib]"},
		{qp("ib_ipoib", 9, ib.QPStateReset), ""},
		{qp("ib_core", 1, ib.QPStateRTS), ""},
		{qp("mlx5_ib", 9, ib.QPStateRTS), ""},
		{snapshot.Object{Kind: snapshot.KindPD, Kernel: "ib_srpt"}, ""},
	} {
		got := strings.Join(usersOf([]snapshot.Object{c.object}, proc.New(t.TempDir())), ", ")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: got %q, want %q", c.object, got, c.want)
		}
	}
}
