package driver

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/property"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

func captured(kind snapshot.Kind, id uint32) *snapshot.Object {
	objects := snapshottest.Captured().Latest().Device("mlx5_4").Objects[kind]
	return &objects[slices.IndexFunc(objects, func(o snapshot.Object) bool { return o.ID == id })]
}

// In the captures, the resource's payload follows the info and command segments and its own header.
const payloadAt = 16 + 20 + 16

// setQPC writes a field of a captured QP's context, one bit at a time.
func setQPC(o *snapshot.Object, offset, width int, value uint32) {
	for i := range width {
		at := (payloadAt+24)*8 + offset + i
		o.Driver.Raw[at/8] &^= 0x80 >> (at % 8)
		o.Driver.Raw[at/8] |= byte(value>>(width-1-i)&1) << (7 - at%8)
	}
}

func wantJSON[T any](t *testing.T, context *T, err error, want string) {
	t.Helper()
	if got, _ := json.Marshal(context); err != nil || string(got) != strings.Join(strings.Fields(want), "") {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestCapturedMLX5Contexts(t *testing.T) {
	qp, err := mlx5().QPContext(captured(snapshot.KindQP, 20))
	wantJSON(t, qp, err, `{"ack_timeout":17, "retry_count":7, "rnr_retry":7, "rnr_timer":0, "responder_resources":1, "initiator_depth":1,
		"path_mtu":1024, "gid_index":1, "peer_gid":"::ffff:192.0.2.1", "peer_qp":21, "retries_left":7, "rnr_retries_left":7,
		"next_send_psn":9107960, "last_acked_psn":9107956, "next_receive_psn":13738247, "unacknowledged":3,
		"send_queue":{"unit":"block", "outstanding":3, "capacity":128, "producer":4, "consumer":1},
		"receive_queue":{"unit":"request", "outstanding":5, "capacity":128, "producer":5, "consumer":0}, "send_cq":5, "receive_cq":5}`)
	cq, err := mlx5().CQContext(captured(snapshot.KindCQ, 4))
	wantJSON(t, cq, err, `{"number":5, "status":"ok", "queue":{"unit":"completion", "outstanding":2, "capacity":256, "producer":2, "consumer":0}}`)
	gsi, err := mlx5().QPContext(captured(snapshot.KindQP, 1))
	wantJSON(t, gsi, err, "null")
}

func TestMLX5ContextsThatAreNotTrusted(t *testing.T) {
	for want, edit := range map[string]func(*snapshot.Object){
		"its state is RTS, and netlink's is ERR":  func(o *snapshot.Object) { o.QP.State = ib.QPStateError },
		"its remote QP is 21, and netlink's is 5": func(o *snapshot.Object) { o.QP.RQPN.V = 5 },
		"unknown code 9":         func(o *snapshot.Object) { setQPC(o, 0, 4, 9) },
		"where 164 are left":     func(o *snapshot.Object) { o.Driver.Raw = o.Driver.Raw[:200] },
		"no resource":            func(o *snapshot.Object) { o.Driver.Raw = o.Driver.Raw[:36] },
		"a segment of 0 bytes":   func(o *snapshot.Object) { clear(o.Driver.Raw) },
		"too short":              func(o *snapshot.Object) { o.Driver.Raw[37] = 8 },
		"answered with an error": func(o *snapshot.Object) { copy(o.Driver.Raw[38:], "\xff\xfc") },
	} {
		o := captured(snapshot.KindQP, 20)
		edit(o)
		if c, err := mlx5().QPContext(o); c != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %+v, %v; want %q", c, err, want)
		}
	}
	cq := captured(snapshot.KindCQ, 4)
	cq.CQ.Entries = 63
	if c, err := mlx5().CQContext(cq); c != nil || err == nil {
		t.Errorf("a CQ of another size: %+v", c)
	}
}

func TestMLX5ContextsThatTheImitationCannotMake(t *testing.T) {
	o := captured(snapshot.KindQP, 21)
	setQPC(o, 0xf0, 16, 12) // rlid
	setQPC(o, 0x565, 3, 1)  // rq_type
	setQPC(o, 0x448, 24, 13738000)
	c, err := mlx5().QPContext(o)
	if err != nil || c.PeerLID.V != 12 || c.PeerGID.IsValid() || c.Receive.OK || c.HasSendsPending() {
		t.Errorf("a QP with a LID and an SRQ, that has never sent: %+v, %v", c, err)
	}
	o.QP.State = ib.QPStateRTR
	setQPC(o, 0, 4, 2)
	setQPC(o, 0xe8, 1, 1) // grh
	if c, err = mlx5().QPContext(o); err != nil || !c.PeerLID.OK || !c.PeerGID.IsValid() || c.AckTimeout.OK {
		t.Errorf("a QP in RTR with a global route: %+v, %v", c, err)
	}
	cq := captured(snapshot.KindCQ, 4)
	cq.Driver.Raw[payloadAt+16] = 0x90
	if c, err := mlx5().CQContext(cq); err != nil || c.Status != snapshot.CQOverflowed {
		t.Errorf("an overflowed CQ: %+v, %v", c, err)
	}
}

func TestMLX5CountersWrap(t *testing.T) {
	o := captured(snapshot.KindQP, 20)
	property.Check(t, func(t *rapid.T) {
		start := -rapid.Uint32Range(0, 200).Draw(t, "before the wrap")
		work, retries := rapid.Uint32Range(1, 200).Draw(t, "work"), rapid.Uint32Range(0, 7).Draw(t, "retries")
		setQPC(o, 0x5a0, 16, start)
		setQPC(o, 0x5b0, 16, start+work)
		setQPC(o, 0x5c0, 32, start)
		setQPC(o, 0x5e0, 32, start+work)
		setQPC(o, 0x448, 24, start-1)
		setQPC(o, 0x3c8, 24, start+work)
		setQPC(o, 0x398, 3, retries)
		c, err := mlx5().QPContext(o)
		if err != nil || uint32(c.RetriesLeft.V) != retries || c.RNRRetriesLeft.V != 7 || c.Send.OK != (work <= 128) || c.Receive.OK != c.Send.OK {
			t.Fatalf("got %+v, %v", c, err)
		}
		if c.Send.OK && (c.Send.V.Outstanding != work || c.Receive.V.Outstanding != work || c.Unacknowledged.V != work) {
			t.Fatalf("got %+v", c)
		}
	})
}

// hnsQP builds a context by the names of its words in the kernel, which give the byte at which each ends.
func hnsQP() *snapshot.Object {
	raw := make([]byte, 512)
	for end, word := range map[int]uint32{
		20: 6 << 8, 24: 5 << 28, 56: 33, 60: 3 << 29, 80: 12 << 27, 108: 77 << 8, 140: 2 << 12, 160: 126<<16 | 1,
		172: 2 << 8, 208: 3 << 29, 212: 4<<29 | 6<<24, 244: 1<<27 | 5<<24,
	} {
		binary.LittleEndian.PutUint32(raw[end-4:], word)
	}
	copy(raw[28:], netip.MustParseAddr("2001:db8::9").AsSlice())
	return &snapshot.Object{QP: &snapshot.QP{Type: ib.QPTypeRC, State: ib.QPStateRTS, RQPN: opt.Of[uint32](33)}, Driver: &snapshot.DriverData{Raw: raw}}
}

func TestHNSContexts(t *testing.T) {
	o := hnsQP()
	qp, err := hns().QPContext(o)
	wantJSON(t, qp, err, `{"retry_count":6, "rnr_retry":5, "rnr_timer":12, "responder_resources":4, "initiator_depth":8, "path_mtu":4096,
		"peer_gid":"2001:db8::9", "peer_qp":33, "retries_left":4, "rnr_retries_left":1, "next_send_psn":2, "last_acked_psn":16777215,
		"next_receive_psn":77, "unacknowledged":2, "send_queue":{"unit":"request", "outstanding":3, "capacity":64, "producer":1, "consumer":126}}`)
	o.Driver.Raw = o.Driver.Raw[:256]
	if _, err := hns().QPContext(o); err == nil {
		t.Error("an older kernel's context is not refused")
	}
	for owner, want := range map[string]string{"nvme_rdma": `{"consumer":9}`, "": "null"} {
		cq, err := hns().CQContext(&snapshot.Object{Kernel: owner, CQ: &snapshot.CQ{}, Driver: attrsOf("cq_depth=64 cons_index=9")})
		wantJSON(t, cq, err, want)
	}
}

func attrsOf(list string) *snapshot.DriverData {
	data := &snapshot.DriverData{}
	for _, pair := range strings.Fields(list) {
		name, value, _ := strings.Cut(pair, "=")
		attr := snapshot.DriverAttr{Name: name}
		attr.Number.OK = json.Unmarshal([]byte(value), &attr.Number.V) == nil
		data.Attrs = append(data.Attrs, attr)
	}
	return data
}

func cxgb4Attrs(lastEntry string) string {
	return "sqid=1024 flushed=0 memsize=8192 cidx=3 pidx=5 wq_pidx=9 flush_cidx=0 in_use=2 size=64 flags=0 " +
		"idx=3 opcode=0 complete=0 signaled=0 flushed=0 idx=4 opcode=0 " + lastEntry + " flushed=0 " +
		"rqid=1025 memsize=4096 cidx=7 pidx=17 wq_pidx=17 msn=8 rqt_hwaddr=0 rqt_size=32 in_use=10 size=32"
}

func TestCXGB4Contexts(t *testing.T) {
	for last, awaits := range map[string]string{"complete=0 signaled=1": "true", "complete=0 signaled=0": "false", "complete=1 cqe_status=0 signaled=1": "false"} {
		qp, err := cxgb4().QPContext(&snapshot.Object{QP: &snapshot.QP{}, Driver: attrsOf(cxgb4Attrs(last))})
		wantJSON(t, qp, err, `{"send_queue":{"unit":"request", "outstanding":2, "capacity":64, "producer":5, "consumer":3},
			"receive_queue":{"unit":"request", "outstanding":10, "capacity":32, "producer":17, "consumer":7}, "awaits_completion":`+awaits+"}")
	}
	if c, err := cxgb4().QPContext(&snapshot.Object{QP: &snapshot.QP{}, Driver: attrsOf("sqid=1 rqid=2 cidx=7 pidx=17 in_use=10 size=32")}); err == nil {
		t.Errorf("the receive queue is taken for the send queue: %+v", c)
	}
	cq, err := cxgb4().CQContext(&snapshot.Object{CQ: &snapshot.CQ{}, Driver: attrsOf("cqid=7 size=64 cidx=5 error=1")})
	wantJSON(t, cq, err, `{"number":7, "status":"error", "consumer":5}`)
}

func FuzzContexts(f *testing.F) {
	f.Add(captured(snapshot.KindQP, 20).Driver.Raw, "", uint8(ib.QPStateRTS), uint32(21))
	f.Add(captured(snapshot.KindCQ, 4).Driver.Raw, "cqid=1 error=0", uint8(0), uint32(255))
	f.Add(hnsQP().Driver.Raw, cxgb4Attrs("complete=0 signaled=1"), uint8(ib.QPStateRTS), uint32(33))
	f.Fuzz(func(t *testing.T, raw []byte, attrs string, state uint8, number uint32) {
		o := &snapshot.Object{Driver: attrsOf(attrs)}
		o.Driver.Raw = bytes.Clone(raw)
		for _, d := range All() {
			o.QP, o.CQ = &snapshot.QP{Type: ib.QPTypeRC, State: ib.QPState(state), RQPN: opt.Of(number)}, nil
			if c, err := d.QPContext(o); c != nil && (err != nil || c.Send.V.Outstanding > c.Send.V.Capacity || c.Receive.V.Outstanding > c.Receive.V.Capacity) {
				t.Errorf("%s: %+v, %v", d.Name, c, err)
			}
			o.QP, o.CQ = nil, &snapshot.CQ{Entries: number}
			if c, err := d.CQContext(o); c != nil && (err != nil || c.Queue.V.Outstanding > c.Queue.V.Capacity) {
				t.Errorf("%s: %+v, %v", d.Name, c, err)
			}
		}
		if !bytes.Equal(raw, o.Driver.Raw) {
			t.Error("decoding changed the context")
		}
	})
}
