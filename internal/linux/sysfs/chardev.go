package sysfs

import (
	"fmt"
	"path"

	"golang.org/x/sys/unix"
)

// CharDevice is a character device that the kernel offers for an RDMA device.
type CharDevice struct {
	// Name is its node's under /dev/infiniband: uverbs0, umad0, issm0.
	Name   string `json:"name"`
	Number uint64 `json:"number"`
}

// CharDevices lists them by RDMA device, without a call into any driver. A device loses them as its removal begins.
func (f FS) CharDevices() map[string][]CharDevice {
	byDevice := map[string][]CharDevice{}
	for _, owner := range append(f.root.Glob("class/infiniband_verbs/*/ibdev"), f.root.Glob("class/infiniband_mad/*/ibdev")...) {
		dir := f.root.Sub(path.Dir(owner))
		var major, minor uint32
		if _, err := fmt.Sscanf(dir.TextOrEmpty("dev"), "%d:%d", &major, &minor); err == nil {
			device := dir.TextOrEmpty("ibdev")
			byDevice[device] = append(byDevice[device], CharDevice{path.Base(dir.Path()), unix.Mkdev(major, minor)})
		}
	}
	return byDevice
}
