package guest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"rdmascope/internal/lab/wire"
	"rdmascope/internal/linux/netdev"
	"rdmascope/internal/linux/nldev"
)

func bringUpNetwork(setup wire.Setup) error {
	if err := errors.Join(netdev.SetUp("lo"), makeNetdevs(setup.Adapters)); err != nil {
		return err
	}
	// Duplicate address detection would make a GID appear a second into the first command.
	_ = os.WriteFile("/proc/sys/net/ipv6/conf/"+wire.Netdev+"/accept_dad", []byte("0"), 0o644) // absent without IPv6
	if err := netdev.SetUp(wire.Netdev); err != nil {
		return err
	}
	for _, address := range setup.Addresses {
		err := netdev.AddAddress(wire.Netdev, address)
		if noIPv6 := address.Addr().Is6() && errors.Is(err, unix.EOPNOTSUPP); err != nil && !noIPv6 {
			return err
		}
	}
	conn, err := nldev.Dial()
	if err != nil {
		return fmt.Errorf("%w: the kernel needs CONFIG_INFINIBAND=y", err)
	}
	defer conn.Close()
	if err := conn.AddLink(setup.Device, setup.Driver, wire.Netdev); err != nil {
		return fmt.Errorf("%w: the kernel needs CONFIG_RDMA_%s=y", err, strings.ToUpper(setup.Driver))
	}
	return nil
}

func makeNetdevs(adapters []wire.Adapter) error {
	if len(adapters) == 0 {
		if err := netdev.AddDummy(wire.Netdev); err != nil {
			return fmt.Errorf("%w: the kernel needs CONFIG_DUMMY=y", err)
		}
	}
	links, err := net.Interfaces()
	for _, adapter := range adapters {
		i := slices.IndexFunc(links, func(link net.Interface) bool { return link.HardwareAddr.String() == adapter.MAC })
		if i < 0 {
			return errors.Join(err, errors.New("no network adapter: the kernel needs CONFIG_VIRTIO_NET=y"))
		}
		err = errors.Join(err, netdev.Rename(links[i].Name, adapter.Name))
	}
	return err
}
