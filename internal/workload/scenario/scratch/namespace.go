package scratch

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"rdmascope/internal/knownbug"
	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/workload/scenario"
)

const threadNamespace = "/proc/thread-self/ns/net"

// hostNamespace is opened before a thread first leaves it.
var hostNamespace = sync.OnceValues(func() (*os.File, error) { return os.Open(threadNamespace) })

// Namespace is a network namespace.
type Namespace struct {
	s    *scenario.S
	file *os.File
}

// Host returns the namespace in which the scenario began.
func Host(s *scenario.S) *Namespace {
	file, err := hostNamespace()
	s.Must("opening the host's network namespace", err)
	return &Namespace{s, file}
}

// NewNamespace makes a namespace whose loopback netdev is up.
func NewNamespace(s *scenario.S) *Namespace {
	file, err := OpenNewNamespace()
	s.Must("creating a network namespace", err)
	n := &Namespace{s, file}
	s.Cleanup(func() error {
		if s.Spares(knownbug.CompatDeviceRace) {
			EndNamespace(n.file, s.Patience)
		}
		n.Delete()
		return nil
	})
	const loopbackIndex = 1
	n.Do(func() {
		s.Must("bringing up lo", netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopbackIndex}}))
	})
	return n
}

// OpenNewNamespace makes a namespace that only its file keeps alive.
func OpenNewNamespace() (file *os.File, err error) {
	host, err := hostNamespace()
	if err != nil {
		return nil, err
	}
	err = (&Namespace{file: host}).Try(func() (err error) {
		if err = unix.Unshare(unix.CLONE_NEWNET); err == nil {
			file, err = os.Open(threadNamespace)
		}
		return err
	})
	return file, err
}

// FD is the namespace's descriptor.
func (n *Namespace) FD() int { return int(n.file.Fd()) }

// Path names the namespace for another process.
func (n *Namespace) Path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.FD()) }

// Delete lets go of a namespace from NewNamespace. The kernel dismantles it in the background, with its netdevs, once
// its last socket is closed.
func (n *Namespace) Delete() {
	_ = n.file.Close() // it may be closed already
}

// EndNamespace closes a namespace's file, and gives the kernel some time to take the RDMA devices out of it. That is over
// when a veth pair with one end inside has gone.
func EndNamespace(file *os.File, longest time.Duration) {
	const pause = 5 * time.Millisecond
	marker := netlink.NewVeth(newAttrs())
	marker.PeerName, marker.PeerNamespace = NewName(), netlink.NsFd(file.Fd())
	marked := int(file.Fd()) >= 0 && netlink.LinkAdd(marker) == nil
	_ = file.Close() // it may be closed already
	for deadline := time.Now().Add(longest); marked && pseudofs.At("/sys/class/net").Has(marker.Name); time.Sleep(pause) {
		if time.Now().After(deadline) { // something else holds the namespace
			_ = netlink.LinkDel(marker) // it may just have gone
			return
		}
	}
}

// Do runs a part of the scenario inside the namespace. That holds for the calling goroutine alone.
func (n *Namespace) Do(part func()) {
	n.s.Must("entering a network namespace", n.Try(func() error { part(); return nil }))
}

// Try is Do for a call that returns an error.
func (n *Namespace) Try(call func() error) (err error) {
	runtime.LockOSThread()
	previous, err := os.Open(threadNamespace)
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer func() {
		// A thread that cannot return stays locked, and so ends with its goroutine.
		failure := unix.Setns(int(previous.Fd()), unix.CLONE_NEWNET)
		if failure == nil {
			runtime.UnlockOSThread()
		}
		err = errors.Join(err, failure, previous.Close())
	}()
	if err := unix.Setns(n.FD(), unix.CLONE_NEWNET); err != nil {
		return err
	}
	return call()
}

// MountSysfs returns the path of a sysfs that shows the namespace's netdevs and devices. It is attached nowhere, and
// so ends with the process.
func (n *Namespace) MountSysfs() string {
	var mount int
	n.s.Must("mounting a namespace's sysfs", n.Try(func() error {
		context, err := unix.Fsopen("sysfs", unix.FSOPEN_CLOEXEC)
		if err != nil {
			return err
		}
		defer unix.Close(context)
		if err := unix.FsconfigCreate(context); err != nil {
			return err
		}
		mount, err = unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, 0)
		return err
	}))
	n.s.Cleanup(func() error { return unix.Close(mount) })
	return fmt.Sprintf("/proc/self/fd/%d", mount)
}
