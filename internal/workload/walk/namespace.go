package walk

import (
	"errors"
	"os"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"rdmascope/internal/knownbug"
	"rdmascope/internal/workload/scenario/scratch"
)

// slowTeardown bounds the wait for a namespace or a device to go, which takes seconds under KASAN on a busy host.
const slowTeardown = 20 * time.Second

// apart keeps the two sides of a known race from running at the same time, in any process. One side takes unix.LOCK_SH and the
// other unix.LOCK_EX, and whichever comes second is left out. The locks are on folders that every host has.
func (w *walker) apart(bug knownbug.ID, side int, change func() error) error {
	if !w.spares(bug) {
		return change()
	}
	lock, err := os.Open(map[knownbug.ID]string{knownbug.CompatDeviceRace: "/sys/class/infiniband", knownbug.DeadNetdevKept: "/sys/class/net"}[bug])
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), side|unix.LOCK_NB); err != nil {
		return err
	}
	return change()
}

// withNamespace runs use with a new network namespace, which ends afterwards.
func (w *walker) withNamespace(use func(namespace int) error) error {
	return w.apart(knownbug.CompatDeviceRace, unix.LOCK_EX, func() error {
		namespace, err := scratch.OpenNewNamespace()
		if err != nil {
			return err
		}
		defer namespace.Close()
		if w.spares(knownbug.CompatDeviceRace) {
			defer scratch.EndNamespace(namespace, slowTeardown)
		}
		return use(int(namespace.Fd()))
	})
}

// exileNetdev moves a netdev to a namespace that then ends. The move starts the removal of its device.
func (w *walker) exileNetdev(s scratchSite) error {
	return w.withNamespace(func(namespace int) error {
		device := s.deviceFolder()
		err := w.apart(knownbug.DeadNetdevKept, unix.LOCK_EX, func() error { return netlink.LinkSetNsFd(s.link(), namespace) })
		if err != nil || !w.spares(knownbug.CompatDeviceRace) {
			return err
		}
		return w.eventually(slowTeardown, func() error {
			if os.SameFile(device, s.deviceFolder()) {
				return errors.New("the device is still there")
			}
			return nil
		})
	})
}

// deviceFolder tells a site's device from a later one of the same name. It is nil if there is none.
func (s scratchSite) deviceFolder() os.FileInfo {
	for _, name := range s.deviceNames() {
		if folder, err := os.Stat("/sys/class/infiniband/" + name); err == nil {
			return folder
		}
	}
	return nil
}
