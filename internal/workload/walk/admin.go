package walk

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"rdmascope/internal/knownbug"
	"rdmascope/internal/linux/netdev"
	"rdmascope/internal/linux/nldev"
	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/workload/scenario/scratch"
	"rdmascope/internal/workload/walk/model"
	"rdmascope/internal/workload/walk/sequence"
)

// scratchSite is a dummy netdev with a soft device. All processes know it by the same names and addresses.
type scratchSite int

func (s scratchSite) netdev() string { return fmt.Sprintf("%swalk%d", scratch.Prefix, s) }

// deviceNames are the two names between which a rename switches.
func (s scratchSite) deviceNames() []string { return []string{s.netdev(), s.netdev() + "r"} }

func (s scratchSite) addresses() [2]netip.Prefix {
	return [2]netip.Prefix{
		netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 19, 250 + byte(s), 1}), 24),
		netip.PrefixFrom(netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 0, 0x5d, 0, byte(s), 15: 1}), 64),
	}
}

func (s scratchSite) absent() netip.Addr { return s.addresses()[0].Addr().Next() }

// siteOf returns the site that has an address.
func siteOf(address netip.Addr) int {
	for site := 1; site <= sequence.Scratches; site++ {
		if own := scratchSite(site).addresses(); own[0].Addr() == address.Unmap() || own[1].Addr() == address {
			return site
		}
	}
	return 0
}

// link names the netdev to package netlink, which looks it up.
func (s scratchSite) link() netlink.Link {
	return &netlink.Dummy{LinkAttrs: netlink.LinkAttrs{Name: s.netdev(), TxQLen: -1}}
}

// changing counts a change only if it was made. Any may fail, since the others come in between.
func changing(change func(*walker, scratchSite) error) performer {
	return func(w *walker, op sequence.Op) error {
		if w.SoftType == "" || change(w, scratchSite(1+op.Arg(sequence.Scratch))) != nil {
			return errSkipped
		}
		return nil
	}
}

func change(verb sequence.Verb) func(*walker, scratchSite) error {
	onLink := func(change func(netlink.Link) error) func(*walker, scratchSite) error {
		return func(_ *walker, s scratchSite) error { return change(s.link()) }
	}
	return map[sequence.Verb]func(*walker, scratchSite) error{
		sequence.Plug:            (*walker).plug,
		sequence.AddDevice:       (*walker).addDevice,
		sequence.DeleteDevice:    (*walker).deleteDevice,
		sequence.RenameDevice:    (*walker).renameDevice,
		sequence.AddAddresses:    func(_ *walker, s scratchSite) error { return s.eachAddress(netdev.AddAddress) },
		sequence.DeleteAddresses: func(_ *walker, s scratchSite) error { return s.eachAddress(netdev.DeleteAddress) },
		sequence.ChangeNeighbour: func(_ *walker, s scratchSite) error { return s.changeNeighbour() },
		sequence.Reregister:      func(w *walker, _ scratchSite) error { return w.reregister() },
		sequence.DeleteNetdev:    (*walker).deleteNetdev,
		sequence.LinkDown:        onLink(netlink.LinkSetDown),
		sequence.LinkUp:          onLink(netlink.LinkSetUp),
		sequence.ChangeMAC:       onLink(func(link netlink.Link) error { return netlink.LinkSetHardwareAddr(link, scratch.NewMAC()) }),
		sequence.ChangeMTU:       onLink(func(link netlink.Link) error { return netlink.LinkSetMTU(link, []int{300, 1280, 9000}[rand.IntN(3)]) }),
		sequence.PassNamespace:   func(w *walker, _ scratchSite) error { return w.withNamespace(func(int) error { return nil }) },
		sequence.ExileNetdev:     (*walker).exileNetdev,
	}[verb]
}

// plug makes whatever the site lacks.
func (w *walker) plug(s scratchSite) error {
	const usualMTU = 1500
	link := s.link()
	if err := netlink.LinkAdd(link); errors.Is(err, unix.EEXIST) {
		_ = netlink.LinkSetMTU(link, usualMTU) // the next call tells if it has gone
	}
	if err := netlink.LinkSetUp(link); err != nil {
		return err
	}
	_ = s.eachAddress(netdev.AddAddress) // it may have them
	if _, err := w.find(int(s)); err == nil {
		return nil
	}
	return w.addDevice(s)
}

func (s scratchSite) eachAddress(change func(netdev string, address netip.Prefix) error) error {
	addresses := s.addresses()
	return errors.Join(change(s.netdev(), addresses[0]), change(s.netdev(), addresses[1]))
}

func (s scratchSite) changeNeighbour() error {
	link, err := netlink.LinkByName(s.netdev())
	if err != nil {
		return err
	}
	return netlink.NeighSet(&netlink.Neigh{LinkIndex: link.Attrs().Index, IP: s.absent().AsSlice(), HardwareAddr: scratch.NewMAC(), State: netlink.NUD_PERMANENT})
}

func (w *walker) addDevice(s scratchSite) error {
	return w.apart(knownbug.DeadNetdevKept, unix.LOCK_SH, func() error {
		return withNetlink(func(conn *nldev.Conn) error { return conn.AddLink(s.deviceNames()[0], w.SoftType, s.netdev()) })
	})
}

// onListed runs use with a site's device as netlink lists it.
func (w *walker) onListed(site int, use func(*nldev.Conn, nldev.Device) error) error {
	return withNetlink(func(conn *nldev.Conn) error {
		listed, err := w.findWith(conn, site)
		if err != nil {
			return err
		}
		return use(conn, listed)
	})
}

func (w *walker) deleteDevice(s scratchSite) error {
	return w.apart(knownbug.CompatDeviceRace, unix.LOCK_SH, func() error {
		return w.onListed(int(s), func(conn *nldev.Conn, d nldev.Device) error { return conn.DeleteLink(d.Index) })
	})
}

// deleteNetdev returns when the netdev's device has let go of it.
func (w *walker) deleteNetdev(s scratchSite) error {
	return w.apart(knownbug.CompatDeviceRace, unix.LOCK_SH, func() error {
		return w.apart(knownbug.DeadNetdevKept, unix.LOCK_EX, func() error { return netlink.LinkDel(s.link()) })
	})
}

func (w *walker) renameDevice(s scratchSite) error {
	return w.onListed(int(s), func(conn *nldev.Conn, d nldev.Device) error {
		names := s.deviceNames()
		return conn.Tell(nldev.CmdSet, nldev.OnDevice(d.Index).Text(nldev.AttrDevName, names[1-slices.Index(names, d.Name)]))
	})
}

// list dumps one kind of object. A dump may skip or repeat objects that come and go, so only its failure is judged.
func (w *walker) list(op sequence.Op) error {
	site := op.Arg(sequence.Site)
	kind, _ := snapshot.ParseKind(string(op.Word(sequence.Listing))) // the words are the kinds' names
	command, _, _ := nldev.ObjectABI(kind)
	err := w.onListed(site, func(conn *nldev.Conn, d nldev.Device) error {
		_, err := conn.Dump(command, nldev.OnDevice(d.Index))
		return err
	})
	switch {
	case err == nil:
		return nil
	case w.unsteady || site > 0 || errors.Is(err, unix.EINVAL): // an older kernel lacks some of the kinds
		return errSkipped
	}
	return model.Violated("objects can be listed", "listing the objects of kind %s failed: %v", kind, err)
}

// readSysfs reads what depends on the netdev and its addresses. The detectors judge it.
func (w *walker) readSysfs(op sequence.Op) error {
	listed, err := w.find(op.Arg(sequence.Site))
	if err != nil {
		return errSkipped
	}
	dir := pseudofs.At("/sys/class/infiniband").Sub(listed.Name)
	for _, file := range []string{"parent", "ports/1/state", "ports/1/rate", "ports/1/gids/1", "ports/1/gid_attrs/ndevs/1", "ports/1/hw_counters/sent_pkts"} {
		dir.TextOrEmpty(file)
	}
	return nil
}
