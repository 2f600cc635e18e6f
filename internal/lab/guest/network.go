package guest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"rdmascope/internal/lab/wire"
	"rdmascope/internal/linux/netdev"
	"rdmascope/internal/linux/nldev"
)

func bringUpNetwork(setup wire.Setup) error {
	if err := errors.Join(netdev.SetUp("lo"), makeNetdev(setup.MAC)); err != nil {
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
	if err := conn.AddLink(setup.Driver+"0", setup.Driver, wire.Netdev); err != nil {
		return fmt.Errorf("%w: the kernel needs CONFIG_RDMA_%s=y", err, strings.ToUpper(setup.Driver))
	}
	return nil
}

func makeNetdev(mac string) error {
	if mac == "" {
		if err := netdev.AddDummy(wire.Netdev); err != nil {
			return fmt.Errorf("%w: the kernel needs CONFIG_DUMMY=y", err)
		}
		return nil
	}
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, link := range links {
		if link.HardwareAddr.String() == mac {
			return netdev.Rename(link.Name, wire.Netdev)
		}
	}
	return errors.New("no network adapter: the kernel needs CONFIG_VIRTIO_NET=y")
}
