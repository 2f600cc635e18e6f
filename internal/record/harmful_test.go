package record

import (
	"errors"
	"fmt"
	"testing"

	"rdmascope/internal/linux/pseudofs/pseudofstest"
	"rdmascope/internal/linux/sysfs"
	"rdmascope/internal/linux/tracefs"
)

func TestMADEventsAreLeftOutOnlyWhereTheyQueryThePKey(t *testing.T) {
	const fixed = "\tfield:u32 rqkey;\toffset:8;\tsize:4;\tsigned:0;\nprint fmt: \"rqpkey 0x%x\"\n"
	adapter := sysfs.New(pseudofstest.Tree(t, map[string]string{"class/infiniband/mlx5_0/hca_type": "MT4129"}))
	for format, want := range map[string]string{
		fixed: "[{rdma_cma } {ib_cma } {ib_mad }] false",
		"\tfield:u16 pkey;\toffset:12;\tsize:2;\tsigned:0;\n" + fixed: "[{rdma_cma } {ib_cma }] true",
	} {
		fs := tracefs.FS{Root: pseudofstest.Tree(t, map[string]string{
			"events/ib_mad/ib_mad_create_agent/format": "", "events/ib_mad/ib_mad_ib_send_mad/format": format,
		})}
		safe, leftOut := withoutHarmful(fs, adapter, Connections())
		if got := fmt.Sprint(safe, errors.Is(leftOut, ErrMADEventsSleep)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if _, leftOut := withoutHarmful(fs, adapter, NFS()); leftOut != nil {
			t.Errorf("without ib_mad asked for: %v", leftOut)
		}
	}
}
