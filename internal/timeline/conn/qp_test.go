package conn_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/input"
	"rdmascope/internal/timeline/conn"
)

func timelineOfText(t *testing.T, text string) *conn.Timeline {
	t.Helper()
	var b conn.Builder
	_, err := input.Read(strings.NewReader(text), b.Add)
	if err != nil {
		t.Fatal(err)
	}
	return b.Finish()
}

func sampleText(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(eventtest.Path(name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestRecordedQPs(t *testing.T) {
	var got []string
	for _, q := range timelineOfText(t, sampleText(t, "qps-6.12.dat")).QPs {
		s := q.Settings
		got = append(got, fmt.Sprint(q.Number, s.PeerQP.V, s.AckTimeout.V, s.RetryCount.V, s.PathMTU.V, s.PeerGID, q.Connection() != nil, q.Ended))
	}
	const want = "17 20 14 7 1024 ::ffff:192.0.2.1 false true|18 19 15 3 1024 ::ffff:192.0.2.1 true true|" +
		"19 18 16 3 1024 ::ffff:192.0.2.1 true true|20 17 14 7 512 ::ffff:192.0.2.1 false true"
	if strings.Join(got, "|") != want {
		t.Error(got)
	}
}

func TestRefusedChangeSetsNothing(t *testing.T) {
	const text = `job-9 [000] ..... 1.0: rdmascope_qp_modify: (ib_modify_qp_with_udata+0x0/0x20) device="mlx5_0" qp_num=7 qp_type=2 mask=385 qp_state=2 path_mtu=5 ah_flags=1 sgid_index=3 dgid={0,0,0,0,0,0,0,0,0,0,255,255,192,0,2,7} timeout=9
job-9 [000] ..... 2.0: rdmascope_qp_modified: (modify_qp+0x1/0x2 <- ib_modify_qp_with_udata) rc=-110`
	q := timelineOfText(t, text).QPs[0]
	tried := q.Refused.Settings
	if got := fmt.Sprint(q.Device, " ", q.Settings.PathMTU.OK, q.Refused.Errno, tried.PathMTU.V, tried.PeerGID, tried.AckTimeout.OK); got != "mlx5_0 false connection timed out 4096 ::ffff:192.0.2.7 false" {
		t.Error(got)
	}
}
