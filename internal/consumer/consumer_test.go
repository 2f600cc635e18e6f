package consumer

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/ib"
	"rdmascope/internal/property"
)

func environmentOf(assignments string) map[string]string {
	environment := map[string]string{}
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		environment[name] = value
	}
	return environment
}

func TestTimersOf(t *testing.T) {
	for _, c := range [][3]string{
		{"NCCL_IB_TIMEOUT=22 NCCL_IB_RETRY_CNT=3", "", "NCCL {22 true} {3 true} 0"},
		{"NCCL_IB_TIMEOUT=32", "", "NCCL {0 true} {7 true} 0"},
		{"NCCL_IB_TIMEOUT=40", "", "NCCL {8 true} {7 true} 0"},
		{"NCCL_IB_TIMEOUT=long", "", "NCCL {0 false} {7 true} 1"},
		{"NCCL_DEBUG=INFO", "libnccl.so.2", "NCCL {0 false} {7 true} 0"},
		{"", "libnccl.so.2.18.3", "NCCL {18 true} {7 true} 0"},
		{"", "libnccl.so.2.23.4", "NCCL {20 true} {7 true} 0"},
		{"", "libucp.so.0", "UCX {18 true} {7 true} 0"},
		{"UCX_RC_TIMEOUT=inf UCX_RC_RETRY_COUNT=9", "", "UCX {0 true} {7 true} 0"},
		{"UCX_RC_TIMEOUT=250ms UCX_DC_MLX5_RETRY_COUNT=2", "", "UCX {16 true} {7 true} 0, UCX dc_mlx5 {16 true} {2 true} 0"},
		{"FI_PROVIDER=verbs", "libibverbs.so.1", ""},
	} {
		var got []string
		for _, l := range TimersOf(environmentOf(c[0]), []string{c[1]}) {
			got = append(got, fmt.Sprintf("%s %v %v %d", l.Name, l.Settings().AckTimeout, l.Settings().RetryCount, len(l.Problems)))
		}
		if strings.Join(got, ", ") != c[2] {
			t.Errorf("%q: %q", c, got)
		}
	}
}

func FuzzTimersOf(f *testing.F) {
	f.Add("1.5ms")
	f.Fuzz(func(t *testing.T, value string) {
		environment := map[string]string{"NCCL_IB_TIMEOUT": value, "NCCL_IB_RETRY_CNT": value, "UCX_RC_TIMEOUT": value, "UCX_RC_RETRY_COUNT": value, "UCX_RC_RNR_TIMEOUT": value}
		for _, l := range TimersOf(environment, []string{value}) {
			if s := l.Settings(); s.AckTimeout.V > ib.MaxAckTimeout || s.RetryCount.V > ib.MaxRetryCount || s.RNRTimer.V > ib.MaxRNRTimer {
				t.Errorf("%+v", s)
			}
		}
	})
}

func TestAdviceReadsBackAsTheTimersAskedFor(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		timeout := ib.AckTimeout(rapid.IntRange(0, int(ib.MaxAckTimeout)).Draw(t, "timeout"))
		retries := rapid.Uint8Max(ib.MaxRetryCount).Draw(t, "retries")
		for _, c := range All() {
			if c.TimerVariables == nil {
				continue
			}
			advice := strings.Join(c.TimerVariables(timeout, retries), " ")
			got := TimersOf(environmentOf(advice), nil)
			if len(got) != 1 || got[0].Consumer != c || got[0].Chosen.AckTimeout.V != timeout || got[0].Chosen.RetryCount.V != retries ||
				strings.Join(got[0].Assignments, " ") != advice {
				t.Fatalf("%s reads as %+v", advice, got)
			}
		}
	})
}

func TestPortSelection(t *testing.T) {
	for assignment, want := range map[string]struct{ selects, names bool }{
		"":                              {true, false},
		"NCCL_IB_HCA=mlx5":              {true, false},
		"NCCL_IB_HCA==mlx5":             {false, false},
		"NCCL_IB_HCA=mlx5_0,mlx5_1:1":   {true, true},
		"NCCL_IB_HCA=mlx5_1:2":          {false, false},
		"NCCL_IB_HCA=^mlx5_1":           {false, false},
		"NCCL_IB_HCA=^=mlx5_10":         {true, false},
		"UCX_NET_DEVICES=all":           {true, false},
		"UCX_NET_DEVICES=mlx5":          {false, false},
		"UCX_NET_DEVICES=eth0,mlx5_1:1": {true, true},
		"UCX_NET_DEVICES=^mlx5_1:1":     {false, false},
	} {
		selects, names := true, false
		for _, p := range PortChoosers() {
			selects = selects && p.Selects(environmentOf(assignment), "mlx5_1", 1)
			names = names || p.Names(environmentOf(assignment), "mlx5_1", 1)
		}
		if selects != want.selects || names != want.names {
			t.Errorf("%s: selects %t and names %t, want %+v", assignment, selects, names, want)
		}
	}
}

func TestGIDIndexAndPKey(t *testing.T) {
	for _, p := range PortChoosers() {
		for value, want := range map[string]bool{"3": true, " 0x3": true, "-1": false, "auto": false, "": false} { //nolint:gocritic // strtol skips the space
			if index, ok := p.GIDIndex(map[string]string{p.GIDIndexVariable: value}); ok != want || ok && index != 3 {
				t.Errorf("%s=%s gives %d, %t", p.GIDIndexVariable, value, index, ok)
			}
		}
		advice := environmentOf(p.PKeyAssignment(2, 0x8005))
		if !p.ChoosesPKey(advice, 2, 0x8005) || p.ChoosesPKey(advice, 3, 0x8006) || p.ChoosesPKey(nil, 0, 0x8000) {
			t.Errorf("%v does not choose just entry 2, 0x8005", advice)
		}
	}
}
