package nfs

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"rdmascope/internal/child"
	"rdmascope/internal/knownbug"
	"rdmascope/internal/linux/nfs"
	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/workload/scenario"
	"rdmascope/internal/workload/scenario/scratch"
	"rdmascope/internal/workload/scenario/storage"
)

// expectReconnect runs a disturbance, after which the client must have made a new connection.
func (m *mount) expectReconnect(load *storage.Load, when string, disturb func()) {
	before := m.counters().Connects
	disturb()
	m.s.Eventually("the client connects again "+when, func() bool { return m.counters().Connects > before })
	load.ExpectProgress(when)
}

// disconnect makes the server close its connections, as it does for an address that is removed from any netdev. The
// address stays where it was, so the client can connect again at once.
func (m *mount) disconnect() {
	m.s.Scope(func() {
		other, address := scratch.Dummy(m.s), netip.PrefixFrom(m.s.Address, m.s.Address.BitLen())
		other.AddAddress(address)
		other.DeleteAddress(address)
	})
}

func reconnect(s *scenario.S) {
	s = storage.Isolate(s)
	srv := startServer(s)
	listed := fillFolder(srv)
	m := srv.mount(nfs.V3)
	volume := m.volume()
	reader := s.StartPeer()
	_, err := keepListing.Do(s.Context(), reader, filepath.Join(m.dir, folder))
	s.Must("listing a folder in another process", err)

	load := volume.StartLoadToCut(knownbug.SIWPostHidesFailure)
	s.Must("killing a process that waits for a reply", reader.Kill())
	load.ExpectProgress("after a reader was killed")
	for range 2 {
		m.expectReconnect(load, "after the server closed its connection", m.disconnect)
	}
	load.Finish("at the end")
	volume.VerifySmall()
	m.expectListing(listed)
}

// keepListing returns after the first listing. Unlike a read, a listing is a call that a signal interrupts.
const keepListing child.Call[string, child.None] = "nfs.keep-listing"

func peerHandlers() []child.Handler {
	return []child.Handler{keepListing.Handle(func(_ context.Context, dir string) (child.None, error) {
		err := listUncached(dir)
		go func() {
			for listUncached(dir) == nil {
				continue
			}
		}()
		return child.None{}, err
	})}
}

func listUncached(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.Readdirnames(0)
	return errors.Join(err, unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

func serverRestarted(s *scenario.S) {
	s = storage.Isolate(s)
	srv := startServer(s)
	m := srv.mount(nfs.V3)
	volume := m.volume()
	load := volume.StartLoadToCut(knownbug.SIWPostHidesFailure)
	// A busy client connects again at once, and its request can come just before the listener goes.
	busy := !s.Spares(knownbug.NFSRequestLeak)
	if !busy {
		load.Finish("before the restart")
	}
	s.Must("stopping a server that has a client", srv.Stop())
	scenario.Equal(s, "the number of a stopped server's listeners", len(srv.Listeners()), 0)
	s.Must("starting the server again", srv.Start(anyAddress()))
	if busy {
		load.Finish("after the restart")
	}
	volume.VerifySmall()
}

// stoppedWithRequest has a server without threads, so that the request waits.
func stoppedWithRequest(s *scenario.S) {
	s = storage.Isolate(s)
	srv, others := newServer(s), len(storage.Numbers(s, snapshot.KindCMID))
	srv.stopAtEnd()
	storage.Must(s, "adding a listener", srv.AddListener(nfs.Port))
	before := len(storage.Numbers(s, snapshot.KindCMID))
	client := storage.Dial(s, srv.address(), scenario.UsualParams())
	s.Eventually("the request reaches the server", func() bool { return len(storage.Numbers(s, snapshot.KindCMID)) > before })
	s.Must("stopping a server that has a request", srv.Stop())
	scenario.Equal(s, "the number of the stopped server's ids", len(storage.Numbers(s, snapshot.KindCMID))-others, 0)
	client.ExpectRejected()
}

func addressChanged(s *scenario.S) {
	storage.OnlyOnIWARP(s)
	device, failOver := storage.NewBondedDevice(s)
	s = s.On(device.Setting)
	storage.ExpectNothingLeft(s)
	m := startServer(s).mount(nfs.V41)
	load := m.volume().StartLoadToCut(knownbug.SIWPostHidesFailure)
	m.expectReconnect(load, "after a bond failed over", failOver)
	address := netip.PrefixFrom(s.Address, 24)
	m.expectReconnect(load, "after the address came back", func() {
		device.Link.DeleteAddress(address)
		device.Link.AddAddress(address)
	})
}

// Only a listener on one address hears of a failover, and it then replaces itself.
func listenerFailover(s *scenario.S) {
	device, failOver := storage.NewBondedDevice(s)
	s = s.On(device.Setting)
	storage.ExpectNothingLeft(s)
	srv := newServer(s)
	srv.start(srv.address())
	before := storage.Numbers(s, snapshot.KindCMID)
	scenario.Equal(s, "the number of the server's listeners", len(before), 1)
	failOver()
	s.Eventually("the server gives up its old listener", func() bool { return !slices.Contains(storage.Numbers(s, snapshot.KindCMID), before[0]) })
	scenario.Equal(s, "the number of its listeners after a failover", len(storage.Numbers(s, snapshot.KindCMID)), 1)
}

func deviceRemoved(s *scenario.S) {
	link := scratch.Dummy(s)
	device := storage.NewDevice(s, link)
	s = s.On(device.Setting)
	srv := startServer(s)
	m := srv.mount(nfs.V41)
	volume := m.volume()
	load := volume.StartLoadToCut(knownbug.SIWPostHidesFailure)
	device.Remove()
	link.AddDevice()
	// Unmounting needs the next device, whose own cleanup would otherwise come first.
	s.Cleanup(func() error {
		_ = errors.Join(volume.Direct.Close(), volume.Buffered.Close()) // they repeat an error of the load
		return m.unmount()
	})
	load.Abandon() // a call fails if it tries to connect on a device that is half gone
	volume.VerifySmall()
}

func backChannel(s *scenario.S) {
	s = storage.Isolate(s)
	if pseudofs.At("/proc/sys/fs").TextOrEmpty("leases-enable") != "1" {
		s.NotApplicable("leases are turned off, so the server gives no delegations")
	}
	m := startServer(s).mount(nfs.V41)
	m.expectRecall()
	m.expectRecall()
	m.expectUndisturbed()
	m.disconnect()
	m.expectRecall()
}

// expectRecall gets a delegation, and then opens its file on the server, which goes ahead once it has been returned.
func (m *mount) expectRecall() {
	var path string
	m.s.Eventually("the server delegates a file", func() bool {
		name := scratch.NewName()
		path = filepath.Join(m.Dir(), name)
		m.s.Must("making a file", os.WriteFile(path, []byte(name), 0o600))
		content, err := os.ReadFile(filepath.Join(m.dir, name))
		m.s.Must("reading a file", err)
		m.s.SameBytes("a small file", content, []byte(name))
		return m.isDelegated(path)
	})
	m.s.Eventually("the client returns a delegation that was recalled", func() bool {
		fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		return err == nil && unix.Close(fd) == nil
	})
}

func (m *mount) isDelegated(path string) bool {
	var file unix.Stat_t
	m.s.Must("looking up a file", unix.Stat(path, &file))
	id := fmt.Sprintf(" %02x:%02x:%d ", unix.Major(file.Dev), unix.Minor(file.Dev), file.Ino)
	for lock := range strings.Lines(pseudofs.At("/proc").TextOrEmpty("locks")) {
		if strings.Contains(lock, " DELEG ") && strings.Contains(lock, id) {
			return true
		}
	}
	return false
}
