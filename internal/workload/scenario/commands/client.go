package commands

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"rdmascope/internal/driver"
	"rdmascope/internal/linux/sysfs"
	"rdmascope/internal/linux/uverbs"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/verbs"
	"rdmascope/internal/workload/scenario"
	"rdmascope/internal/workload/scenario/fixture"
	"rdmascope/internal/workload/scenario/scratch"
)

// handles has one object of each kind. That of a channel or an event file is its descriptor.
type handles map[uverbs.Object]uint32

func (h handles) with(kind uverbs.Object, handle uint32) handles {
	changed := maps.Clone(h)
	changed[kind] = handle
	return changed
}

// client is an open device node.
type client struct {
	*scenario.S
	uverbs.File
	device *scratch.Device
	// ownPath leads from a RoCE port to itself.
	ownPath verbs.Path
	// hasWindows is set for a RoCE device that has memory windows.
	hasWindows bool
	region     fixture.Span
	objects    handles
	// closers close the descriptors, of which uverbs.Device is the node's.
	closers map[uverbs.Object]func() error
}

// open opens a device's node, and makes no context.
func open(s *scenario.S, device *scratch.Device) *client {
	s = s.On(device.Setting)
	c := &client{S: s, device: device, region: fixture.Map(s, 100), objects: handles{}, closers: map[uverbs.Object]func() error{}}
	if s.RoCE {
		s.Scope(func() {
			library := fixture.Open(s)
			c.ownPath, c.hasWindows = library.OwnPath(s.Address), library.Has(verbs.HasWindows)
		})
	}
	nodes := sysfs.New("/sys").CharDevices()[s.Device]
	i := slices.IndexFunc(nodes, func(node snapshot.CharDevice) bool { return strings.HasPrefix(node.Name, "uverbs") })
	if i < 0 {
		s.Failf("a device has a uverbs node", "%s has no uverbs node", s.Device)
	}
	var err error
	c.File, err = uverbs.Open(nodes[i].Name, map[string]uverbs.Driver{driver.RXE: uverbs.RXE, driver.SIW: uverbs.SIW}[s.SoftType])
	s.Must("opening the device's node", err)
	c.closers[uverbs.Device] = c.keep(uint32(c.FD))
	c.needExtendedCommands()
	return c
}

// needExtendedCommands asks without a context, which a command that is offered refuses with another error.
func (c *client) needExtendedCommands() {
	_, err := c.inForm(written, c.command(uverbs.CreateCQ|uverbs.Extended)).send(handles{}, ordinaryReply)
	if errors.Is(err, unix.EOPNOTSUPP) {
		c.NotApplicable("the driver takes no extended commands, as before Linux 5.11")
	}
}

func (c *client) keep(descriptor uint32) (closeNow func() error) {
	return fixture.Keep(c.S, func() error { return unix.Close(int(descriptor)) })
}

// furnished opens a new scratch device, and makes an object of each kind.
func furnished(s *scenario.S) *client { return open(s, scratch.NewDevice(s)).furnish() }

func (c *client) furnish() *client {
	c.objects[uverbs.EventFile] = c.do(c.getContext(written), nil)
	c.closers[uverbs.EventFile] = c.keep(c.objects[uverbs.EventFile])
	for _, op := range c.operations() {
		if _, made := c.objects[op.makes]; !made && op.makes != uverbs.Device {
			c.objects[op.makes] = c.do(op, c.objects)
			if op.makes == uverbs.Channel { // at once, since an open one keeps a failed scenario's device
				c.closers[uverbs.Channel] = c.keep(c.objects[uverbs.Channel])
			}
		}
	}
	return c
}

// do carries out an operation that must succeed, and returns the handle that it made.
func (c *client) do(op operation, h handles) uint32 {
	handle, err := op.send(h, ordinaryReply)
	c.Must(op.name, err)
	return handle
}

// listed asks for the handles of one kind.
func (c *client) listed(kind uverbs.Object) []uint32 {
	var count uint32
	var room [16]uint32
	c.Must("listing the handles of "+kind.String(), c.Ioctl(uverbs.Call{Method: uverbs.ListHandles, Args: []uverbs.Arg{
		uverbs.Value(uverbs.ListedKind, uint64(kind)),
		uverbs.Output(uverbs.ListedCount, uverbs.Bytes(&count)), uverbs.Output(uverbs.ListedHandles, uverbs.Bytes(&room)),
	}}))
	return room[:min(int(count), len(room))]
}

func (c *client) expectListed(when string, kind uverbs.Object, want ...uint32) {
	got := slices.Sorted(slices.Values(c.listed(kind)))
	slices.Sort(want)
	scenario.Equal(c.S, fmt.Sprintf("the list of %v handles %s", kind, when), fmt.Sprint(got), fmt.Sprint(want))
}

// kinds lists the kinds that have handles and that the client has made, with each before those that it uses.
func (c *client) kinds() []uverbs.Object {
	all := []uverbs.Object{uverbs.QP, uverbs.AH, uverbs.MW, uverbs.MR, uverbs.SRQ, uverbs.CQ, uverbs.PD}
	return slices.DeleteFunc(all, func(kind uverbs.Object) bool { _, made := c.objects[kind]; return !made })
}

// expectIntact fails unless the client has the objects that furnish made, and no refusal has kept a reference to one.
func (c *client) expectIntact() {
	for _, kind := range c.kinds() {
		c.expectListed("after the refusals", kind, c.objects[kind])
		c.do(c.destroyers(kind)[0], c.objects)
	}
}

// discard destroys an object that an operation has made besides the client's own.
func (c *client) discard(kind uverbs.Object, handle uint32) {
	if isDescriptor(kind) {
		c.Must("closing a descriptor", unix.Close(int(handle)))
		return
	}
	c.do(c.destroyers(kind)[0], handles{kind: handle})
}

func isDescriptor(kind uverbs.Object) bool { return kind == uverbs.Channel || kind == uverbs.EventFile }

// readEvent takes an asynchronous event without waiting.
func (c *client) readEvent(descriptor uint32) (event uverbs.Event, err error) {
	c.Must("making a descriptor non-blocking", unix.SetNonblock(int(descriptor), true))
	_, err = unix.Read(int(descriptor), uverbs.Bytes(&event))
	return event, err
}

func (c *client) hasEvent(descriptor uint32) bool {
	polled := []unix.PollFd{{Fd: int32(descriptor), Events: unix.POLLIN}}
	if _, err := unix.Poll(polled, 0); !errors.Is(err, unix.EINTR) {
		c.Must("polling a descriptor", err)
	}
	return polled[0].Revents&unix.POLLIN != 0
}
