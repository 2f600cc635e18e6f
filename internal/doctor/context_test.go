package doctor

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/finding"
	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/property"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

func (f fixture) qpOfSample(i int) *snapshot.Object {
	return &f.Samples[i].Devices["mlx5_0"].Objects[snapshot.KindQP][0]
}

// sending gives the QP a next PSN in each sample, and a context with another, an oldest unacknowledged PSN and some work.
func (f fixture) sending(before, listed, now, oldest, blocks uint32) *snapshot.QPContext {
	f.qpOfSample(0).QP.SQPSN, f.qpOfSample(1).QP.SQPSN = before&ib.PSNMask, listed&ib.PSNMask
	c := &snapshot.QPContext{}
	c.AckTimeout, c.RetryCount, c.PathMTU = opt.Of[ib.AckTimeout](20), opt.Of[uint8](7), opt.Of[uint32](4096)
	c.NextSendPSN, c.LastAckedPSN = opt.Of(now&ib.PSNMask), opt.Of((oldest-1)&ib.PSNMask)
	c.Unacknowledged = opt.Of(ib.PSNDistance(oldest, now))
	c.Send = opt.Of(snapshot.WorkQueue{Unit: snapshot.Blocks, Outstanding: blocks, Capacity: 64})
	f.qpOfSample(1).Driver = &snapshot.DriverData{QP: c}
	return c
}

func (f fixture) idle() *snapshot.QPContext { return f.sending(9, 9, 9, 9, 0) }

// chelsio makes the QP one of cxgb4, with two sends queued and a receive index in each sample.
func (f fixture) chelsio(awaitsCompletion bool, receiveIndexes ...uint32) {
	f.Devices[0].Driver = "cxgb4"
	f.Userspace.Drivers = append(f.Userspace.Drivers, "cxgb4")
	f.Userspace.Libraries = append(f.Userspace.Libraries, "/usr/lib64/libibverbs/libcxgb4-rdmav34.so")
	for i, index := range receiveIndexes {
		c := &snapshot.QPContext{}
		c.Send, c.Receive = opt.Of(snapshot.WorkQueue{Outstanding: 2}), opt.Of(snapshot.WorkQueue{Consumer: index})
		c.AwaitsCompletion = opt.Of(awaitsCompletion)
		f.qpOfSample(i).Driver = &snapshot.DriverData{QP: c}
	}
}

func TestRulesOnContexts(t *testing.T) {
	for _, c := range []scenario{
		{"idle", "", func(s *site) { s.a.idle() }},
		{"not acknowledged", "work-stalled", func(s *site) { s.a.sending(12, 12, 12, 9, 3) }},
		{"sent, so out of the queue", "work-stalled", func(s *site) { s.a.sending(12, 12, 12, 9, 0) }},
		{"across the wrap", "work-stalled", func(s *site) { s.a.sending(1<<24+1, 1<<24+1, 1<<24+1, 1<<24-2, 3) }},
		{"caught going back", "work-stalled", func(s *site) { s.a.sending(12, 9, 10, 9, 3) }},
		{"waiting to resend", "work-stalled", func(s *site) { s.a.sending(9, 9, 9, 9, 3) }},
		{"just given work", "", func(s *site) { s.a.sending(9, 9, 12, 9, 3) }},
		{"busy", "", func(s *site) { s.a.sending(9, 5000, 5100, 5050, 30) }},
		{"one huge read", "", func(s *site) { s.a.sending(300000, 300000, 300000, 9, 1) }},
		{"much in flight to an unready peer", "work-stalled", func(s *site) {
			s.Ignore = []string{string(finding.ReceiverNotReady)}
			s.a.sending(300000, 300000, 300000, 9, 1)
			s.a.count("rnr_nak_retry_err", 900)
		}},
		{"cxgb4, stalled", "work-stalled", func(s *site) { s.a.chelsio(true, 4, 4) }},
		{"cxgb4, unsignaled", "", func(s *site) { s.a.chelsio(false, 4, 4) }},
		{"cxgb4, come round", "", func(s *site) { s.a.chelsio(true, 4, 5) }},
		{"no ACK timeout", "timeout-infinite", func(s *site) { s.a.idle().AckTimeout.V = 0 }},
		{"long ACK timeout", "timeout-long", func(s *site) { s.a.idle().AckTimeout.V = 28 }},
		{"reported once with its variable", "timeout-infinite", func(s *site) { s.a.idle().AckTimeout.V = 0; s.setenv("NCCL_IB_TIMEOUT", "0") }},
		{"a path MTU that fits", "", func(s *site) {
			for _, f := range []fixture{s.a, s.b} {
				f.idle().PathMTU.V, f.Network.Interfaces[0].MTU = 1024, 1500
			}
		}},
		{"a path MTU that does not", "mtu-too-small", func(s *site) {
			for _, f := range []fixture{s.a, s.b} {
				f.idle()
				f.roce().ActiveMTU.V, f.Network.Interfaces[0].MTU = 1024, 1500
			}
		}},
	} {
		s := newSite()
		c.edit(s)
		if got := strings.Join(slices.Compact(troubles(s.examine())), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAQPWithAnyPacketAcknowledgedIsNotStalled(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		before := rapid.Uint32Range(0, ib.PSNMask).Draw(t, "before")
		oldest := before + rapid.Uint32Range(1, 1<<22).Draw(t, "acknowledged")
		now := oldest + rapid.Uint32Range(0, 1<<22).Draw(t, "in flight")
		s := newSite()
		s.a.sending(before, rapid.Uint32Range(before, now).Draw(t, "listed"), now, oldest, 5)
		if got := troubles(s.examine()); len(got) > 0 {
			t.Fatalf("got %q", got)
		}
	})
}

func TestAStalledSendIsNamedFromCapturedContexts(t *testing.T) {
	found := filter(Examine([]*snapshot.Snapshot{snapshottest.Captured()}, Options{}).Findings, func(f *finding.Finding) bool { return f.ID == finding.WorkStalled })
	if len(found) != 1 {
		t.Fatalf("got %+v", found)
	}
	evidence := strings.Join(found[0].Evidence, "\n")
	if !strings.Contains(found[0].Summary, "on 1 QP ") || !strings.Contains(evidence, "3 blocks in the send queue") || !strings.Contains(evidence, "7 of 7 retries left") {
		t.Errorf("got %s\n%s", found[0].Summary, evidence)
	}
}

func TestAContextThatIsNotTrustedLeavesAGap(t *testing.T) {
	s := newSite()
	qp := s.a.qpOfSample(1)
	qp.QP.RQPN, qp.Driver = opt.Of[uint32](3), &snapshot.DriverData{Raw: []byte{1, 2}}
	if gaps := s.examine().NotExamined; !slices.ContainsFunc(gaps, func(g Gap) bool { return !g.Minor && strings.Contains(g.Why, "QP 17 is not decoded") }) {
		t.Errorf("got %+v", gaps)
	}
}
