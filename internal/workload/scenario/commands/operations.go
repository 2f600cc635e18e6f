package commands

import (
	"slices"
	"unsafe"

	"rdmascope/internal/linux/uverbs"
	"rdmascope/internal/verbs"
)

// operation is one form of one command.
type operation struct {
	name string
	// makes is uverbs.Device if it makes nothing.
	makes uverbs.Object
	uses  []uverbs.Object
	// reply and driverReply are the sizes of what the core and the driver answer.
	reply, driverReply int
	// send returns the handle of what it made.
	send func(handles, replyMemory) (uint32, error)
}

// replyMemory gives the memory for a reply. The driver's part follows the core's, and may be left out.
type replyMemory func(core, driver int) []byte

func ordinaryReply(core, driver int) []byte { return make([]byte, core+driver) }

// form is how a command reaches the kernel.
type form bool

const written, invoked form = false, true

func (c *client) submit(f form, r uverbs.Request) error {
	if f == invoked {
		return c.Invoke(r)
	}
	return c.Write(r)
}

// command describes the operations of one command.
type command struct {
	number uverbs.Command
	makes  uverbs.Object
	uses   []uverbs.Object
	reply  int
	body   func(handles) []byte
}

func (c *client) request(cmd command, h handles, memory replyMemory) uverbs.Request {
	in, out := c.Driver.DriverData(cmd.number)
	reply := memory(cmd.reply, out)
	return uverbs.Request{Command: cmd.number, Body: cmd.body(h), DriverIn: make([]byte, in), Reply: reply, DriverOut: len(reply) - cmd.reply}
}

func (c *client) inForm(f form, cmd command) operation {
	op := operation{name: "writing " + cmd.number.String(), makes: cmd.makes, uses: cmd.uses, reply: cmd.reply}
	if f == invoked {
		op.name = "invoking " + cmd.number.String()
	}
	_, op.driverReply = c.Driver.DriverData(cmd.number)
	op.send = func(h handles, memory replyMemory) (uint32, error) {
		r := c.request(cmd, h, memory)
		err := c.submit(f, r)
		return uverbs.Decode[uint32](r.Reply), err // each reply starts with the new handle
	}
	return op
}

func bytesOf[T any](value T) []byte { return uverbs.Bytes(&value) }

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

func bare(handles) []byte { return bytesOf(uverbs.Bare{}) }

func about(kind uverbs.Object, value uint32) func(handles) []byte {
	return func(h handles) []byte { return bytesOf(uverbs.Question{Handle: h[kind], Value: value}) }
}

func uses(kinds ...uverbs.Object) []uverbs.Object { return kinds }

// The sizes of the objects, and what their events carry.
const (
	depth  = 4
	qpUser = 0x5157
)

var qpCaps = uverbs.Caps{SendRequests: depth, RecvRequests: depth, SendEntries: 1, RecvEntries: 1}

func (c *client) getContext(f form) operation {
	return c.inForm(f, command{uverbs.GetContext, uverbs.EventFile, nil, sizeOf[uverbs.ContextReply](), bare})
}

func newCQ(h handles) []byte {
	return bytesOf(uverbs.NewCQ{Depth: depth, Channel: int32(h[uverbs.Channel])})
}

func newQP(h handles) []byte {
	return bytesOf(uverbs.NewQP{
		User: qpUser, PD: h[uverbs.PD], SendCQ: h[uverbs.CQ], RecvCQ: h[uverbs.CQ], SRQ: h[uverbs.SRQ], HasSRQ: 1, Caps: qpCaps, Type: uint8(verbs.Reliable),
	})
}

// creations makes each kind after those that it uses.
func (c *client) creations() []command {
	// A plain command has the reply's address, and then the start of the extended one's body.
	plain := func(extended func(handles) []byte, size uintptr) func(handles) []byte {
		return func(h handles) []byte { return append(bare(h), extended(h)[:size]...) }
	}
	pd, ofQP, extension := uses(uverbs.PD), uses(uverbs.PD, uverbs.CQ, uverbs.SRQ), sizeOf[uverbs.Extension]()
	all := []command{
		{uverbs.AllocPD, uverbs.PD, nil, 4, bare},
		{uverbs.CreateChannel, uverbs.Channel, nil, 4, bare},
		{uverbs.CreateCQ, uverbs.CQ, uses(uverbs.Channel), sizeOf[uverbs.CQReply](), plain(newCQ, unsafe.Offsetof(uverbs.NewCQ{}.Flags))},
		{uverbs.CreateCQ | uverbs.Extended, uverbs.CQ, uses(uverbs.Channel), sizeOf[uverbs.CQReply]() + extension, newCQ},
		{uverbs.CreateSRQ, uverbs.SRQ, pd, sizeOf[uverbs.SRQReply](), func(h handles) []byte {
			return bytesOf(uverbs.NewSRQ{PD: h[uverbs.PD], Requests: depth, Entries: 1})
		}},
		{uverbs.CreateQP, uverbs.QP, ofQP, sizeOf[uverbs.QPReply](), plain(newQP, unsafe.Offsetof(uverbs.NewQP{}.Mask))},
		{uverbs.CreateQP | uverbs.Extended, uverbs.QP, ofQP, sizeOf[uverbs.QPReply]() + extension, newQP},
		{uverbs.RegisterMR, uverbs.MR, pd, sizeOf[uverbs.MRReply](), func(h handles) []byte {
			return bytesOf(uverbs.Registration{
				Start: c.region.Address, Length: uint64(c.region.Len()), IOVA: c.region.Address, PD: h[uverbs.PD], Access: uint32(verbs.ReadWrite),
			})
		}},
	}
	if c.IWARP {
		return all
	}
	if c.hasWindows {
		const windowType = 2
		all = append(all, command{uverbs.AllocMW, uverbs.MW, pd, 8, func(h handles) []byte {
			return bytesOf(uverbs.NewMW{PD: h[uverbs.PD], Type: windowType})
		}})
	}
	return append(all,
		command{uverbs.CreateAH, uverbs.AH, pd, 4, func(h handles) []byte {
			path := c.ownPath
			return bytesOf(uverbs.NewAH{PD: h[uverbs.PD], GID: path.GID, GIDIndex: path.GIDIndex, HopLimit: path.HopLimit, Global: 1, Port: c.Port})
		}})
}

// repeatable lists the commands that neither make nor destroy.
func (c *client) repeatable() []command {
	const none = uverbs.Device
	reset := func(h handles) []byte { return bytesOf(uverbs.QPChange{QP: h[uverbs.QP], Mask: uint32(verbs.QPState)}) }
	all := []command{
		{uverbs.QueryDevice, none, nil, sizeOf[uverbs.DeviceReply](), bare},
		{uverbs.QueryDevice | uverbs.Extended, none, nil, sizeOf[uverbs.ExtendedDeviceReply](), func(handles) []byte {
			return bytesOf(uverbs.DeviceQuestion{})
		}},
		{uverbs.QueryPort, none, nil, sizeOf[uverbs.PortReply](), func(handles) []byte { return bytesOf(uverbs.PortQuestion{Port: c.Port}) }},
		{uverbs.QueryQP, none, uses(uverbs.QP), sizeOf[uverbs.QPAttr](), about(uverbs.QP, uint32(verbs.QPState))},
		{uverbs.QuerySRQ, none, uses(uverbs.SRQ), sizeOf[uverbs.SRQAttr](), about(uverbs.SRQ, 0)},
		{uverbs.ModifyQP, none, uses(uverbs.QP), 0, reset},
		{uverbs.ModifyQP | uverbs.Extended, none, uses(uverbs.QP), sizeOf[uverbs.Extension](), func(h handles) []byte {
			return append(reset(h), make([]byte, 8)...)
		}},
		{uverbs.ModifySRQ, none, uses(uverbs.SRQ), 0, func(h handles) []byte {
			return bytesOf(uverbs.SRQChange{SRQ: h[uverbs.SRQ], Mask: uint32(verbs.SRQLimit)})
		}},
	}
	if c.IWARP {
		return all
	}
	return append(all,
		command{uverbs.ArmCQ, none, uses(uverbs.CQ), 0, func(h handles) []byte { return bytesOf(uverbs.Arming{CQ: h[uverbs.CQ]}) }},
		command{uverbs.ResizeCQ, none, uses(uverbs.CQ), 8, about(uverbs.CQ, 2*depth)})
}

// operations lists every form of all that leaves the client's objects in place.
func (c *client) operations() (all []operation) {
	for _, cmd := range slices.Concat(c.creations(), c.repeatable()) {
		all = append(all, c.inForm(written, cmd), c.inForm(invoked, cmd))
	}
	return append(all, c.methods()...)
}

// destroyers lists the ways to destroy one kind of object.
func (c *client) destroyers(kind uverbs.Object) []operation {
	cmd := map[uverbs.Object]command{
		uverbs.PD: {number: uverbs.DeallocPD}, uverbs.AH: {number: uverbs.DestroyAH}, uverbs.MR: {number: uverbs.DeregisterMR},
		uverbs.MW: {number: uverbs.DeallocMW, body: func(h handles) []byte { return bytesOf([2]uint32{h[kind]}) }},
		// These answer with the number of events that were read.
		uverbs.CQ:  {number: uverbs.DestroyCQ, reply: 8, body: about(kind, 0)},
		uverbs.QP:  {number: uverbs.DestroyQP, reply: 4, body: about(kind, 0)},
		uverbs.SRQ: {number: uverbs.DestroySRQ, reply: 4, body: about(kind, 0)},
	}[kind]
	cmd.uses = uses(kind)
	if cmd.body == nil {
		cmd.body = func(h handles) []byte { return bytesOf(h[kind]) }
	}
	m := method{name: "the method that destroys a " + kind.String(), number: uverbs.DestroyMethod(kind), uses: cmd.uses}
	m.inputs = func(h handles) []uverbs.Arg { return []uverbs.Arg{uverbs.Handle(uverbs.AttrSelf, h[kind])} }
	if cmd.reply > 0 {
		m.outputs = []output{{uverbs.AttrDestroyReply, cmd.reply}}
	}
	return []operation{c.inForm(written, cmd), c.inForm(invoked, cmd), c.asOperation(m)}
}

// everyOperation adds the destroyers of the client's objects to operations.
func (c *client) everyOperation() []operation {
	all := c.operations()
	for _, kind := range c.kinds() {
		all = append(all, c.destroyers(kind)...)
	}
	return all
}
