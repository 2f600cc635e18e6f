package verbs

import (
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// OpenDevice opens a device by name. An open device can block its own removal.
func OpenDevice(name string) (*Context, error) {
	var count int32
	list, err := libibverbs.create("ibv_get_device_list", uintptr(unsafe.Pointer(&count)))
	if err != nil {
		return nil, err
	}
	defer libibverbs.release("ibv_free_device_list", list)
	devices := unsafe.Slice(foreign[*device](list), count)
	i := slices.IndexFunc(devices, func(d *device) bool { return unix.ByteSliceToString(d.name[:]) == name })
	if i < 0 {
		return nil, fmt.Errorf("libibverbs does not see %s: its provider library or its node in /dev/infiniband is missing", name)
	}
	return made[Context](libibverbs.create("ibv_open_device", at(devices[i])))
}

// Name is the device's name.
func (c *Context) Name() string { return unix.ByteSliceToString(c.device.name[:]) }

// IsIWARP reports whether the device is iWARP, and not InfiniBand or RoCE.
func (c *Context) IsIWARP() bool { return c.device.transport == iwarpTransport }

// Close closes a device that OpenDevice opened.
func (c *Context) Close() error { return libibverbs.call("ibv_close_device", at(c)) }

// QueryDevice asks for the device's maxima.
func (c *Context) QueryDevice() (attr DeviceAttr, err error) {
	err = libibverbs.call("ibv_query_device", at(c), uintptr(unsafe.Pointer(&attr)))
	return attr, err
}

// AllocPD makes a protection domain.
func (c *Context) AllocPD() (*PD, error) { return made[PD](libibverbs.create("ibv_alloc_pd", at(c))) }

// Destroy frees the protection domain.
func (pd *PD) Destroy() error { return libibverbs.call("ibv_dealloc_pd", at(pd)) }

// Register registers memory for local and remote access. It must come from mmap, not from Go's heap.
func (pd *PD) Register(memory []byte) (*MR, error) {
	return made[MR](libibverbs.create("ibv_reg_mr", at(pd), at(&memory[0]), uintptr(len(memory)), allAccess))
}

// Destroy deregisters the region.
func (mr *MR) Destroy() error { return libibverbs.call("ibv_dereg_mr", at(mr)) }

// CreateAH makes an address handle.
func (pd *PD) CreateAH(path Path) (*AH, error) {
	return made[AH](libibverbs.create("ibv_create_ah", at(pd), uintptr(unsafe.Pointer(&path))))
}

// Destroy frees the address handle.
func (ah *AH) Destroy() error { return libibverbs.call("ibv_destroy_ah", at(ah)) }

// CreateSRQ makes a shared receive queue.
func (pd *PD) CreateSRQ(depth int) (*SRQ, error) {
	attr := srqInitAttr{requests: uint32(depth), entries: 1}
	return made[SRQ](libibverbs.create("ibv_create_srq", at(pd), uintptr(unsafe.Pointer(&attr))))
}

// Destroy frees the shared receive queue.
func (srq *SRQ) Destroy() error { return libibverbs.call("ibv_destroy_srq", at(srq)) }
