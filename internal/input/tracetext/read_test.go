package tracetext

import (
	"bytes"
	"fmt"
	"mime/quotedprintable"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/event"
	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/property"
)

func read(t rapid.TB, text string) (lines []string, result Result) {
	t.Helper()
	result, err := Read(strings.NewReader(text), eventtest.Lines(&lines))
	if err != nil {
		t.Fatal(err)
	}
	return lines, result
}

func TestLines(t *testing.T) {
	const (
		fields  = "cm.id=3 src=192.0.2.2:4 dst=[2001:db8::1]:5 tos=0"
		decoded = "cm_send_rtu src=192.0.2.2:4 dst=[2001:db8::1]:5 cm_id=3 tos=0"
		zeros   = " 00 00 00"
	)
	for name, test := range map[string]struct{ in, want string }{
		"tgid":           {"a-b-12 (     10) [001] d..1. 1.500000: cm_send_rtu: " + fields, "1.500000 a-b-12 " + decoded},
		"no tgid":        {"<...>-12 (-------) [001] .... 1.500000: cm_send_rtu: " + fields, "1.500000 pid 12 " + decoded},
		"instance":       {"mine: a-12 [001] 1.500000123: cm_send_rtu: " + fields, "1.500000 a-12 " + decoded},
		"perf":           {"a 10/12 [001] 1.500000: rdma_cma:cm_send_rtu: " + fields, "1.500000 a-12 " + decoded},
		"perf, no CPU":   {"a 12 1.500000: rdma_cma:cm_send_rtu: " + fields, "1.500000 a-12 " + decoded},
		"dump":           {"[   99.000001]    a-12      1d..1. 1500000us : cm_send_rtu: " + fields, "1.500000 a-12 " + decoded},
		"tp_printk":      {"Jan 1 host kernel: [    1.500000] cm_send_rtu: " + fields, "1.500000 - " + decoded},
		"no time":        {"a-12 [001] ..... cm_send_rtu: " + fields, "- a-12 " + decoded},
		"counter clock":  {"a-12 [001] ..... 123456: cm_send_rtu: " + fields, "- a-12 " + decoded},
		"colour":         {"\x1b[1;32ma-12\x1b[0m\u00a0[001] 1.500000: \x1b[31mcm_send_rtu\x1b[m: " + fields, "1.500000 a-12 " + decoded},
		"no tos":         {"cm_event_handler: cm.id=1 src=(einval) dst=1.2.3.4:5 ADDR_ERROR (1/-19)", "- - cm_event_handler dst=1.2.3.4:5 cm_id=1 cm_event=ADDR_ERROR status=-19"},
		"a new field":    {"icm_send_req: local_id=7 port=1 remote_id=0 state=IDLE", "- - icm_send_req local_id=7 remote_id=0 state=IDLE"},
		"renamed":        {"cm_prepare_mra: cm.id=1 src= dst= tos=0", "- - cm_send_mra cm_id=1 tos=0"},
		"old kernel":     {"cm_id_create: cm.id=0", "- - cm_id_create cm.id=0"},
		"send error":     {"icm_mad_send_err: state=REQ_SENT completion status=RESP_TIMEOUT_ERR", "- - icm_mad_send_err state=REQ_SENT wc_status=RESP_TIMEOUT_ERR"},
		"raw addresses":  {"cm_disconnect: [FAILED TO PARSE] cm_id=5 tos=0 srcaddr=ARRAY[02, 00, 00, 09, c0, 00, 02, 01] dstaddr=", "- - cm_disconnect src=192.0.2.1:9 cm_id=5 tos=0"},
		"kernel's loss":  {"CPU:1 [LOST 12 EVENTS]", "- - lost count=12"},
		"tool's loss":    {"CPU:0 [7 EVENTS DROPPED]", "- - lost count=7"},
		"uncounted loss": {"CPU:0 [EVENTS DROPPED]", "- - lost"},
		"overwritten":    {"# entries-in-buffer/entries-written: 87/100   #P:2", "- - lost count=13"},
		"P_Key and LID": {
			"ib_mad_ib_send_mad: 0:1 QP1 agent 00000000deadbeef: wrtid 0x5; 3/3 retries(0); timeout 25 length 256 : hdr : base_ver 0x1 class 0x3 " +
				"class_ver 0x2 method 0x12 status 0x0 class_specific 0x0 tid 0x5 attr_id 0x35 attr_mod 0x0  =&gt; dlid 0x07000000 sl 2 pkey 0xffff rpqn 0x1 rqpkey 0x80010000",
			"- - ib_mad_ib_send_mad device_index=0 port=1 qp=1 class=SA method=GetTable attribute=PathRecord modifier=0x0 mad_status=0x0000 (success) " +
				"tid=0x5 request_tid=0x5 retries_left=3 max_retries=3 retry=0 timeout_jiffies=25 length=256 dlid=7 sl=2 pkey=0xffff remote_qp=1 " +
				"qkey=0x80010000 agent=0xdeadbeef base_version=1 class_version=2 class_specific=0x0",
		},
		"directed route": {
			"ib_mad_handle_out_ib_smi: OPA SMP: hop_ptr 0 hop_cnt 2 mkey 0x0000000000000000 dr_slid 0xffff dr_dlid 0xffff initial_path 00 01 11" + zeros + " return_path 00 05 02" + zeros,
			"- - ib_mad_handle_out_ib_smi hop_pointer=0 hop_count=2 mkey=0x0 dr_slid=0xffff dr_dlid=0xffff path=0,1,17 return_path=0,5,2",
		},
		"prose": {"rpcrdma_ep_create: no memory, and cm_send_req never came", ""},
	} {
		lines, result := read(t, test.in)
		if got := strings.Join(strings.Fields(strings.Join(lines, " ")), " "); got != test.want || result.Unreadable != 0 {
			t.Errorf("%s: %d unreadable\n got %s\nwant %s", name, result.Unreadable, got, test.want)
		}
	}
}

func TestUnreadableLinesAreCounted(t *testing.T) {
	lines, result := read(t, `Hello
cm_event_handler: cm.id=1 src=192.0.2.2:4 dst=192.0.2.1:5 tos=0 REJECTED (8/2
cm_send_req: cm.id=1 src=192.0.2.999:4 dst=192.0.2.1:5 tos=0
icm_send_req: local_id=1 remote_id=0
icm_send_req: local_id=99999999999999999999999 remote_id=0`)
	if len(lines) != 1 || result != (Result{Unreadable: 3, FirstUnreadable: 2}) {
		t.Errorf("got %q, %+v", lines, result)
	}
}

func wrapWords(line string, width int) (lines []string) {
	current := ""
	for word := range strings.FieldsSeq(line) {
		if current != "" && len(current)+1+len(word) > width {
			lines, current = append(lines, current), ""
		}
		current = strings.TrimPrefix(current+" "+word, " ")
	}
	return append(lines, current)
}

func cutAt(line string, width int) (lines []string) {
	for part := range slices.Chunk([]byte(line), width) {
		lines = append(lines, string(part))
	}
	return lines
}

func TestMailDoesNotChangeEvents(t *testing.T) {
	samples := []string{
		"scenarios/loopback.txt", "scenarios/umad-perfmgt.client.txt", "scenarios/black-hole.client.txt", "layouts/perf-script.txt",
		"layouts/trace-cmd-report.txt", "layouts/no-prefix.txt",
	}
	property.Check(t, func(rt *rapid.T) {
		clean := string(eventtest.Bytes(t, rapid.SampledFrom(samples).Draw(rt, "sample")))
		wraps := []func(string, int) []string{wrapWords, cutAt, func(line string, _ int) []string { return []string{line} }}
		wrap, width := wraps[rapid.IntRange(0, 2).Draw(rt, "wrap")], rapid.IntRange(72, 132).Draw(rt, "width")
		quote := rapid.SampledFrom([]string{"", "> ", ">> ", "> > ", "    ", "| ", "# "}).Draw(rt, "quote")
		ending := rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\n\n"}).Draw(rt, "ending")
		parts := []string{"It fails, see 3 lines below:", "```"}
		for line := range strings.Lines(clean) {
			for _, part := range wrap(strings.TrimSuffix(line, "\n"), width) {
				parts = append(parts, quote+part)
			}
		}
		mail := strings.Join(append(parts, "```", "Thanks", ""), ending)
		if rapid.Bool().Draw(rt, "quoted-printable") {
			var encoded bytes.Buffer
			w := quotedprintable.NewWriter(&encoded)
			fmt.Fprint(w, mail, "a=b")
			w.Close()
			mail = encoded.String()
		}
		want, _ := read(rt, clean)
		got, result := read(rt, mail)
		if len(got) != len(want) || result.Unreadable != 0 {
			rt.Fatalf("%d events and %+v, want %d", len(got), result, len(want))
		}
		for i := range want {
			if got[i] != want[i] {
				rt.Fatalf("event %d:\n got %s\nwant %s", i, got[i], want[i])
			}
		}
	})
}

func TestRefilledParagraph(t *testing.T) {
	clean := string(eventtest.Bytes(t, "scenarios/ok.client.txt"))
	want, _ := read(t, clean)
	if got, _ := read(t, strings.Join(wrapWords(clean, 72), "\n")); !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"layouts/mail-quoted-printable.txt", "layouts/perf-script.txt", "scenarios/umad-perfmgt.client.txt"} {
		f.Add(eventtest.Bytes(f, name)[:2500])
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := Read(bytes.NewReader(text), func(e *event.Event) { _ = e.String() }); err != nil {
			t.Fatal(err)
		}
	})
}
