package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"rdmascope/internal/lab/wire"
)

const (
	newRoot     = "/host"
	binDir      = wire.StateDir + "/bin"
	ninePOption = "trans=virtio,version=9p2000.L,msize=512000,cache="
)

type mount struct {
	kind, target, data string
	// option is named if the mount fails. Without one the guest can do without the mount.
	option string
}

var systemMounts = []mount{
	{"devtmpfs", "/dev", "", "DEVTMPFS"},
	{"proc", "/proc", "", "PROC_FS"},
	{"sysfs", "/sys", "", "SYSFS"},
	{"tmpfs", "/run", "mode=755", "TMPFS"},
	{"tmpfs", "/dev/shm", "", ""},
	{"devpts", "/dev/pts", "ptmxmode=666", ""},
	{"debugfs", "/sys/kernel/debug", "", ""},
	{"tracefs", "/sys/kernel/tracing", "", ""},
	{"configfs", "/sys/kernel/config", "", ""},
	{"cgroup2", "/sys/fs/cgroup", "", ""},
}

// enterHostRoot leaves the initial RAM disk for the host's files.
func enterHostRoot(setup wire.Setup) error {
	if err := os.Mkdir(newRoot, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(wire.RootTag, newRoot, "9p", unix.MS_RDONLY, ninePOption+"loose"); err != nil {
		return fmt.Errorf("mount the host's files: %w: the kernel needs CONFIG_VIRTIO_PCI=y, CONFIG_NET_9P_VIRTIO=y and CONFIG_9P_FS=y", err)
	}
	for _, m := range systemMounts {
		_ = os.Mkdir(newRoot+m.target, 0o755) // if that matters, the mount fails
		if err := unix.Mount(m.kind, newRoot+m.target, m.kind, 0, m.data); err != nil && m.option != "" {
			return fmt.Errorf("mount %s: %w: the kernel needs CONFIG_%s=y", m.target, err, m.option)
		}
	}
	// Running from memory makes each child process start far sooner than it would over 9p.
	self := newRoot + wire.Binary
	if err := errors.Join(os.MkdirAll(newRoot+binDir, 0o755), os.WriteFile(self, nil, 0o755), unix.Mount("/init", self, "", unix.MS_BIND, "")); err != nil {
		return fmt.Errorf("put rdmascope on the PATH: %w", err)
	}
	if err := errors.Join(os.Chdir(newRoot), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot(".")); err != nil {
		return fmt.Errorf("switch to the host's files: %w", err)
	}
	for name, target := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		if err := os.Symlink("/proc/self/fd"+target, "/dev/"+name); err != nil {
			return err
		}
	}
	if err := errors.Join(makeScratch("/tmp"), makeScratch("/var/tmp")); err != nil {
		return err
	}
	for _, share := range setup.Writable {
		_ = os.MkdirAll(share.Path, 0o755) // needed only under one of the guest's own mounts
		if err := unix.Mount(share.Tag, share.Path, "9p", 0, ninePOption+"mmap"); err != nil {
			return fmt.Errorf("mount %s: %w", share.Path, err)
		}
	}
	return nil
}

// makeScratch lets the guest write to dir, in memory. The host's files there show through if the kernel has overlayfs.
func makeScratch(dir string) error {
	layers := filepath.Join(wire.StateDir, "scratch", dir)
	upper, work := layers+"/upper", layers+"/work"
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755), unix.Chmod(upper, 0o1777)); err != nil {
		return err
	}
	if unix.Mount("overlay", dir, "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", dir, upper, work)) == nil {
		return nil
	}
	if err := unix.Mount(upper, dir, "", unix.MS_BIND, ""); err != nil && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("make %s writable: %w", dir, err)
	}
	return nil
}

// offerModules lets modprobe find this kernel's modules, whether a user calls it or the kernel does.
func offerModules(setup wire.Setup) error {
	if setup.ModuleRoot == "" || setup.ModuleRoot == "/" {
		return nil
	}
	const root, wrapper = wire.KernelDir, binDir + "/modprobe"
	script := "#!/bin/sh\nexec /sbin/modprobe -d " + root + " \"$@\"\n"
	_ = unix.Mount(setup.ModuleRoot+"/lib/modules", "/lib/modules", "", unix.MS_BIND, "") // a container has no such folder
	return errors.Join(os.Symlink(setup.ModuleRoot, root),
		os.WriteFile(wrapper, []byte(script), 0o755),
		os.WriteFile("/proc/sys/kernel/modprobe", []byte(wrapper), 0o644))
}
