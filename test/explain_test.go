package test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/golden"
	"rdmascope/internal/lab/labtest"
	"rdmascope/internal/testneed"
)

// inSamples runs rdmascope on the host, in the folder of the recorded scenarios.
func inSamples(t testing.TB, stdin string, args ...string) labtest.Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(labtest.Binary(t), args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = eventtest.Path("scenarios"), strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return labtest.Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}

func TestExplainOutput(t *testing.T) {
	t.Parallel()
	for name, args := range map[string]string{
		"summary.txt":        "explain ok.client.txt black-hole.client.txt no-address.client.txt loopback.txt nfs-outage.client.txt nfs-outage.server.txt",
		"ladder.txt":         "explain --connection 1 reply-lost.client.txt reply-lost.server.txt",
		"ladder-capture.txt": "explain --connection 5 all.client.pcap",
		"ladder-untimed.txt": "explain --connection 1 ../layouts/no-prefix.txt",
		"connection.json":    "explain --json --connection 1 rejected.client.txt rejected.server.txt all.client.pcap",
		"events.txt":         "explain --events --port 7175 loopback.txt",
		"mad.txt":            "mad umad-perfmgt.client.txt slow-accept.server.txt",
		"mad.json":           "mad --json --failed black-hole.client.txt",
		"mad-events.txt":     "mad --events umad-perfmgt.client.txt",
	} {
		result := inSamples(t, "", strings.Fields(args)...)
		if result.Status != 0 || result.Stderr != "" {
			t.Errorf("%s: %s", args, result)
		}
		golden.Equal(t, "explain/"+name, []byte(result.Stdout))
	}
}

func TestExplainSaysWhatIsWrongWithItsInput(t *testing.T) {
	t.Parallel()
	const event = "a-1 [000] 1.000000: cm_send_req: cm.id=1 src=192.0.2.2:1 dst=192.0.2.1:2 tos=0\n"
	for _, test := range []struct {
		stdin, args string
		status      int
		says        string
	}{
		{"", "explain", 2, "name a trace"},
		{"", "explain absent", 2, "absent: no such file"},
		{"", "explain ../../../../cmd", 2, "it holds no dump, sys/ tree, sosreport, trace"},
		{"", "explain absent ok.client.txt", 0, "warning: absent: no such file"},
		{"Dear list,\n", "explain -", 2, "standard input: no RDMA events"},
		{"a-1 [000] 1.000000: xprt_connect: peer=[127.0.0.1]:111 state=BOUND\n", "mad -", 2, "no RDMA events"},
		{"", "explain - ok.client.txt", 0, "warning: standard input: no RDMA events"},
		{event + "cm_send_rep: cm.id=\n", "explain -", 0, "1 line looked like an event but could not be read, the first at line 2"},
		{event + "CPU:0 [LOST 5 EVENTS]\n", "explain -", 0, "5 events lost"},
		{event, "explain --connection 2 -", 2, "there is no connection 2"},
		{event, "explain --html absent/x.html -", 2, "cannot write absent/x.html"},
		{"", "explain --html ok.client.txt ok.client.txt", 2, "is an input"},
		{"", "trace ok.client.txt", 2, `put "--" before`},
		{"", "trace -o absent/x.dat", 2, "cannot write"},
	} {
		if result := inSamples(t, test.stdin, strings.Fields(test.args)...); result.Status != test.status || !strings.Contains(result.Stderr, test.says) {
			t.Errorf("%s: want status %d and %q, got %s", test.args, test.status, test.says, result)
		}
	}
}

func TestPerfettoSlicesNest(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "trace.json")
	inSamples(t, "", "explain", "--perfetto", path, "../recordings/mixed-6.12.v6.dat")
	var trace struct {
		TraceEvents []struct {
			Ph, Cat string
			Tid     int
			TS, Dur float64
		}
	}
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &trace) != nil {
		t.Fatalf("no JSON in %s: %v", path, err)
	}
	// Perfetto drops a slice that overlaps another of its track without lying inside it.
	const rounding = 1e-4
	type track struct{ free, end float64 }
	tracks := map[int]*track{}
	for _, e := range trace.TraceEvents {
		switch on := tracks[e.Tid]; {
		case e.Cat == "connection":
			tracks[e.Tid] = &track{e.TS, e.TS + e.Dur}
		case e.Ph != "X":
		case e.TS < on.free-rounding || e.Dur < 0 || e.TS+e.Dur > on.end+rounding:
			t.Errorf("%+v does not fit in %+v", e, on)
		default:
			on.free = e.TS + e.Dur
		}
	}
	if len(tracks) != 16 {
		t.Errorf("%d tracks", len(tracks))
	}
}

// tsharkFields pairs our fields with tshark's, which has a name for each message that holds one.
var tsharkFields = map[string]string{
	"opcode": "bth.opcode", "remote_qp": "bth.destqp", "psn": "bth.psn", "pkey": "bth.p_key", "qkey": "deth.q_key", "qp": "deth.srcqp",
	"dlid": "lrh.dlid", "slid": "lrh.slid", "tid": "mad.transactionid", "modifier": "mad.attributemodifier",
	"class_version": "mad.classversion", "hop_count": "smpdirected.hopcount", "reject_reason": "cm.rej.reason",
	"local_id":  "cm.req cm.rep cm.rtu.localcommid cm.rej.localcommid cm.dreq.localcommid cm.drsp.localcommid",
	"remote_id": "cm.rep.remotecommid cm.rtu.remotecommid cm.rej.remotecommid cm.dreq.remotecommid cm.drsp.remotecommid",
	"qpn":       "cm.req.localqpn cm.rep.localqpn", "starting_psn": "cm.req.startpsn cm.rep.startpsn",
	"responder_resources": "cm.req.responderres cm.rep.respres", "initiator_depth": "cm.req.initdepth cm.rep.initdepth",
	"rnr_retry_count": "cm.req.rnrretrcount cm.rep.rnrretrcount", "retry_count": "cm.req.retrcount", "mtu": "cm.req.pppmtu",
	"ack_timeout": "cm.req.prim_localacktout", "local_cm_timeout": "cm.req.localresptout", "remote_cm_timeout": "cm.req.remoteresptout",
	"max_cm_retries": "cm.req.maxcmretr", "partition_key": "cm.req.pkey", "target_ack_delay": "cm.rep.tgtackdelay",
	"client": "cm.req.ip_cm.sport", "server": "cm.req.serviceid.dport",
}

func TestPacketFieldsAgreeWithTshark(t *testing.T) {
	t.Parallel()
	tshark := testneed.Program(t, "tshark")
	args, ours := []string{"-Y", "infiniband.bth", "-T", "fields", "-e", "frame.number"}, []string{"frame"}
	for field, theirs := range tsharkFields {
		for name := range strings.FieldsSeq(theirs) {
			args, ours = append(args, "-e", "infiniband."+name), append(ours, field)
		}
	}
	for _, name := range []string{"", "infiniband-erf.pcap", "rxe-rping.pcap", "rxe-pingpong_ud-no-cm.pcap"} {
		t.Run(name, func(t *testing.T) {
			path := eventtest.Path("scenarios/all.client.pcap")
			if name != "" {
				path = eventtest.Shared(t, "public/"+name)
			}
			out, err := exec.Command(tshark, append(args, "-r", path)...).Output()
			rows := slices.Collect(strings.Lines(string(out)))
			events := slices.Collect(strings.Lines(inSamples(t, "", "explain", "--events", "--json", path).Stdout))
			if err != nil || len(rows) == 0 || len(rows) != len(events) {
				t.Fatalf("tshark has %d packets (%v), we have %d", len(rows), err, len(events))
			}
			compared := 0
			for i, row := range rows {
				compared += comparePacket(t, events[i], ours, strings.Split(strings.TrimSuffix(row, "\n"), "\t"))
			}
			t.Logf("%d fields of %d packets", compared, len(rows))
		})
	}
}

func comparePacket(t *testing.T, line string, names, theirs []string) (compared int) {
	var e struct{ Fields map[string]json.RawMessage }
	if err := json.Unmarshal([]byte(line), &e); err != nil {
		t.Fatal(err)
	}
	for i, name := range names {
		// Of a datagram that is no MAD we read only the base transport header.
		if theirs[i] == "" || e.Fields["tid"] == nil && (name == "qkey" || name == "qp") {
			continue
		}
		text := strings.Trim(string(e.Fields[name]), `"`)
		var got, want uint64
		_, ourError := fmt.Sscan(text[strings.LastIndexByte(text, ':')+1:], &got) // of an address, the port
		_, theirError := fmt.Sscan(theirs[i], &want)
		if name == "mtu" {
			want = 128 << want
		}
		if compared++; ourError != nil || theirError != nil || got != want {
			t.Errorf("frame %s, %s: we have %q, tshark has %q", theirs[0], name, text, theirs[i])
		}
	}
	return compared
}
