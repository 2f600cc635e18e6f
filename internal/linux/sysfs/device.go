// Package sysfs reads RDMA devices from /sys, or from a saved copy of it.
// The formats are those of drivers/infiniband/core/sysfs.c.
package sysfs

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"rdmascope/internal/driver"

	"rdmascope/internal/ib"
	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// FS is a sysfs tree.
type FS struct{ root pseudofs.Dir }

// New returns the tree at root, which is "/sys" on a live host.
func New(root string) FS { return In(pseudofs.At(root)) }

// In returns the tree in a folder.
func In(root pseudofs.Dir) FS { return FS{root} }

func (f FS) deviceDir(device string) pseudofs.Dir { return f.root.Sub("class/infiniband/" + device) }

// DeviceNames lists the devices without reading from any. Without the RDMA core there are none.
func (f FS) DeviceNames() ([]string, error) {
	names, err := f.root.Sub("class/infiniband").Names()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}

// Device reads one device's own attributes.
func (f FS) Device(name string) (snapshot.DeviceAttrs, error) {
	dir := f.deviceDir(name)
	if _, err := dir.Stat("."); err != nil {
		return snapshot.DeviceAttrs{Name: name}, err
	}
	return snapshot.DeviceAttrs{
		Name:         name,
		Driver:       f.Driver(name),
		NodeType:     numbered[ib.NodeType](dir, "node_type").V,
		NodeGUID:     readGUID(dir, "node_guid"),
		SysImageGUID: readGUID(dir, "sys_image_guid"),
		Description:  dir.TextOrEmpty("node_desc"),
		Firmware:     dir.TextOrEmpty("fw_ver"),
		BoardID:      dir.TextOrEmpty("board_id"),
		Model:        dir.TextOrEmpty("hca_type"),
		Revision:     dir.TextOrEmpty("hw_rev"),
	}, nil
}

// Driver names a device's driver, or gives "" where the tree does not tell.
func (f FS) Driver(device string) string {
	dir := f.deviceDir(device)
	// A soft device's link to a parent, if it has one, leads to the network card's driver.
	if soft := driver.FromSysfs(dir); soft.Soft {
		return soft.Name
	}
	return dir.LinkBase("device/driver")
}

// AdapterDriver is Driver for an adapter, and "" for a virtual device. It reads nothing from the device, and so cannot hang.
func (f FS) AdapterDriver(device string) string {
	if f.IsVirtual(device) {
		return ""
	}
	return f.deviceDir(device).LinkBase("device/driver")
}

func readGUID(dir pseudofs.Dir, name string) opt.Value[ib.GUID] {
	var guid ib.GUID
	err := guid.UnmarshalText([]byte(dir.TextOrEmpty(name)))
	return opt.If(guid, err)
}

// numbered reads a file such as "4: ACTIVE".
func numbered[T ~uint8](dir pseudofs.Dir, name string) opt.Value[T] {
	number, _, _ := strings.Cut(dir.TextOrEmpty(name), ":")
	n, err := strconv.ParseUint(number, 10, 8)
	return opt.If(T(n), err)
}

// HasHardware reports whether any device is not virtual.
func (f FS) HasHardware() bool {
	names, _ := f.DeviceNames() // a host without the folder has no device
	return slices.ContainsFunc(names, func(name string) bool { return !f.IsVirtual(name) })
}

// IsVirtual reports whether no hardware is behind a device. It reads nothing from the device.
func (f FS) IsVirtual(device string) bool {
	target, _ := f.root.Link("class/infiniband/" + device)
	return strings.Contains(target, "/virtual/") || f.deviceDir(device).Has("parent")
}
