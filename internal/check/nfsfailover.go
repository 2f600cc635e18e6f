package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/check/second"
	"rdmascope/internal/check/watch"
	"rdmascope/internal/lab/hosttool"
	"rdmascope/internal/lab/wire"
	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/record"
	"rdmascope/internal/text"
	outages "rdmascope/internal/timeline/outage"
	"rdmascope/internal/undo"
	"rdmascope/internal/workload/agent"
)

// Phase is a stretch of an outage.
type Phase struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
}

const nfsMountPoint = wire.StateDir + "/nfs"

func checkNFSFailover(t *trial) error {
	_, err := t.withSecondNode(second.ServeNFS, noTimersOnIWARP, func(node *second.Node) error {
		if err := loadNFSClient(t.ctx); err != nil {
			return err
		}
		tr, err := t.startTracing(record.NFS()...)
		if err != nil {
			return err
		}
		err = t.writeThroughTakeover(node, tr)
		err = cmp.Or(err, tr.stop())
		t.awaitLastDisconnect()
		tr.save("nfs-failover")
		return cmp.Or(err, t.reportOutage(tr.timeline.Outages))
	})
	return err
}

// awaitLastDisconnect keeps the standby up until it has answered the DREQ that was lost in the cut. The client would
// otherwise hold its old connection for more than a minute.
func (t *trial) awaitLastDisconnect() {
	t.beat()
	for deadline := time.Now().Add(2*resendTime + time.Second); time.Now().Before(deadline) && t.ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		if users, _ := watch.Users(t.ctx, t.ports[0].device); !slices.Contains(users, "[rpcrdma]") { // what is left is reported later
			return
		}
	}
}

// reportOutage is also the proof that the client went through each phase, and did not just get its old connection back.
func (t *trial) reportOutage(found []*outages.Outage) error {
	if len(found) == 0 {
		return Problem{Expected: "the client notices that its server is lost", Seen: "the trace shows no outage"}
	}
	var missing []string
	for phase := range outages.Phases {
		if took, ok := found[0].Phases[phase].Get(); ok {
			t.Phases = append(t.Phases, Phase{phase.String(), took.Seconds()})
			t.detailf("%s: %s", phase, text.Duration(took))
		} else {
			missing = append(missing, phase.String())
		}
	}
	if len(missing) > 0 {
		return Problem{Expected: "the client notices, waits, resolves the address again and connects", Seen: "the trace shows no " + strings.Join(missing, " or ")}
	}
	return nil
}

// loadNFSClient comes before the trace, which cannot enable the events of a module that is loaded later.
func loadNFSClient(ctx context.Context) error {
	_, _ = hosttool.Tool{Program: "modprobe"}.Output(ctx, "", "-a", "nfsv4", "rpcrdma") // they may be built in
	if filesystems := pseudofs.At("/proc").TextOrEmpty("filesystems"); !strings.Contains(filesystems, "nfs4") {
		return skip("this kernel has no NFS client: it needs CONFIG_NFS_V4_1 and CONFIG_SUNRPC_XPRT_RDMA")
	}
	return nil
}

func (t *trial) writeThroughTakeover(node *second.Node, tr *tracing) error {
	removeDir, err := t.journal.Record(undo.RemoveDir(nfsMountPoint))
	if err != nil {
		return err
	}
	unmount, err := t.journal.Record(undo.Unmount(nfsMountPoint))
	if err = cmp.Or(err, os.MkdirAll(nfsMountPoint, 0o755)); err != nil {
		return err
	}
	err = t.withAgent(func(writer *agent.Child) error {
		ctx, cancel := t.within(t.Deadline + t.Failover.MaxRecovery)
		defer cancel()
		server := second.Service.Addr()
		mount := agent.Mount{Source: server.String() + ":/", Dir: nfsMountPoint, Options: fmt.Sprintf("vers=4.1,hard,proto=rdma,port=%d,addr=%s,clientaddr=192.0.2.1", second.NFSPort, server)}
		if err := writer.StartWriting(ctx, mount); err != nil {
			return expect("an NFS/RDMA mount works", err)
		}
		if _, err := awaitWrite(ctx, writer, time.Now().Add(time.Second/2), t.Deadline/2); err != nil {
			return expect("writes are acknowledged before the cut", err)
		}
		resumed, err := t.loseServer(ctx, node, writer, tr)
		if err != nil {
			writer.Signal() // its writes would keep it from ending
			return err
		}
		writes, err := writer.VerifyWrites(ctx)
		t.Summary = fmt.Sprintf("writing resumed on the standby %s after the cut, and all %s read back", text.Duration(resumed), text.Count(writes, "acknowledged write"))
		return expect("every acknowledged write reads back", err)
	})
	return cmp.Or(err, unmount(), removeDir())
}

// loseServer returns how long it took until a write that began after the cut was acknowledged.
func (t *trial) loseServer(ctx context.Context, node *second.Node, writer *agent.Child, tr *tracing) (time.Duration, error) {
	heal, err := t.breakLink(wire.LinkChange{Action: wire.LinkCut})
	if err != nil {
		return 0, err
	}
	defer heal() //nolint:errcheck // after a failure the mount needs its server, to end; the journal reports this
	cut := time.Now()
	if err := tr.recorder.Mark(outages.CutMark); err != nil {
		return 0, err
	}
	if _, err := t.order(node, second.TakeOver); err != nil {
		return 0, err
	}
	// The standby stays out of sight until then, so that it is the silence that the client notices.
	t.announce(t.Failover.MaxRecovery)
	select {
	case <-tr.nfsDropped:
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-time.After(t.Failover.MaxRecovery - time.Since(cut)):
		return 0, Problem{Expected: "the client notices within " + text.Duration(t.Failover.MaxRecovery) + " that its server is lost (--max-recovery)", Seen: "it kept its connection"}
	}
	if err := heal(); err != nil {
		return 0, err
	}
	if _, err := t.order(node, second.Announce); err != nil {
		return 0, err
	}
	t.detailf("the standby announced itself %s after the cut, once the client had noticed", text.Duration(time.Since(cut)))
	t.announce(t.Deadline + t.Failover.MaxRecovery)
	resumed, err := awaitWrite(ctx, writer, cut, t.Failover.MaxRecovery)
	if err == nil {
		t.RecoverySeconds = resumed.Seconds()
	}
	return resumed, expect(fmt.Sprintf("writing resumes within %s of the cut (--max-recovery)", text.Duration(t.Failover.MaxRecovery)), err)
}

func awaitWrite(ctx context.Context, writer *agent.Child, since time.Time, limit time.Duration) (time.Duration, error) {
	acknowledged, err := writer.AwaitWrite(ctx, since, limit)
	switch took := acknowledged.Sub(since); {
	case err != nil:
		return 0, err
	case acknowledged.IsZero():
		return 0, errors.New("no write was acknowledged")
	case took > limit:
		return 0, errors.New("it took " + text.Duration(took))
	default:
		return took, nil
	}
}
