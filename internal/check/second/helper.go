package second

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/check/watch"
	"rdmascope/internal/lab/wire"
	"rdmascope/internal/linux/hotplug"
	"rdmascope/internal/linux/netdev"
	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/linux/sysfs"
	"rdmascope/internal/workload/process"
)

const firstDevice = "rxe0"

var standby = hotplug.Plan{Device: "rxe1", SoftType: "rxe", Netdev: wire.StandbyNetdev}

// IsHelper reports whether this process was started by Connect. Outside the lab it never is.
func IsHelper() bool { return len(os.Args) == 2 && os.Args[1] == argument && wire.HasTwoNodes() }

// helper is the second node's own side.
type helper struct {
	log     *watch.Log
	unowned watch.Unowned
	// serve starts the server that was asked for.
	serve  func() error
	server *process.Process
}

// Main takes orders on standard input until that ends.
func Main() error {
	h := &helper{log: watch.FollowLog()}
	err := h.reset()
	if err != nil {
		return err
	}
	if h.unowned, err = watch.ListUnowned(context.Background(), []string{firstDevice}); err != nil {
		return err
	}
	began, _ := watch.Now() // the first node reports a clock that cannot be read
	for requests := json.NewDecoder(os.Stdin); ; {
		var r request
		if requests.Decode(&r) != nil {
			return h.reset()
		}
		reply := Reply{Began: began}
		var missing MissingError
		if err := h.obey(r, &reply); errors.As(err, &missing) {
			reply.Missing = string(missing)
		} else if err != nil {
			reply.Error = err.Error()
		}
		if err := json.NewEncoder(os.Stdout).Encode(reply); err != nil {
			return err
		}
	}
}

func (h *helper) obey(r request, reply *Reply) (err error) {
	switch r.Order {
	case ServePing:
		return h.start(h.servePing)
	case ServeNFS:
		return h.start(h.serveNFS)
	case TakeOver:
		return h.takeOver()
	case Announce:
		return announce(wire.StandbyNetdev)
	case ReadCounters:
		reply.Counters, _, err = sysfs.New("/sys").CMCounters(firstDevice, 1)
	case FindLeaks:
		reply.Leaks, err = watch.Leaks(context.Background(), r.Since)
	case Finish:
		if h.server != nil {
			reply.ServerFailures = slices.DeleteFunc(strings.Split(h.server.Output(), "\n"), func(line string) bool { return !strings.Contains(line, " failed") })
		}
		if err = h.reset(); err == nil {
			reply.LeftBehind, _, err = watch.LeftBehind(context.Background(), []string{firstDevice}, h.unowned)
		}
		h.log.Poll()
		reply.Log = h.log.Records
	default:
		err = errors.New("unknown order")
	}
	return err
}

func (h *helper) start(serve func() error) error {
	h.serve = serve
	// The first node may remember the address from an earlier takeover.
	if err := errors.Join(netdev.AddAddress(wire.Netdev, Service), announce(wire.Netdev)); err != nil {
		return err
	}
	return serve()
}

// servePing listens on Service alone, and so on the one device that has it.
func (h *helper) servePing() (err error) {
	// A GID follows its address a moment later.
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); {
		if h.server, err = process.Start(exec.Command(wire.Binary, "ping", "--quiet", "--listen", Service.Addr().String()), nil); err != nil {
			return err
		}
		for !h.server.HasExited() && time.Now().Before(deadline) {
			if strings.Contains(h.server.Output(), "listening") {
				return nil
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	return fmt.Errorf("ping does not listen: %s", h.server.Output())
}

func (h *helper) takeOver() error {
	if h.serve == nil {
		return errors.New("nothing is served")
	}
	// Each adapter is to answer only for its own addresses.
	if err := errors.Join(h.stopServer(), setIPv4("all/arp_ignore", "1"), netdev.DeleteAddress(wire.Netdev, Service), netdev.AddAddress(wire.StandbyNetdev, Service)); err != nil {
		return err
	}
	if err := errors.Join(standby.Restore(), netdev.SetUp(wire.StandbyNetdev)); err != nil {
		return err
	}
	return h.serve()
}

func announce(name string) error {
	return errors.Join(setIPv4(name+"/arp_notify", "1"), netdev.NotifyPeers(name), setIPv4(name+"/arp_notify", "0"))
}

func setIPv4(setting, value string) error {
	return os.WriteFile("/proc/sys/net/ipv4/conf/"+setting, []byte(value), 0)
}

func (h *helper) stopServer() (err error) {
	if err = stopNFS(); h.server != nil {
		err = errors.Join(err, h.server.Kill())
	}
	h.server = nil
	return err
}

// reset needs no journal: it knows all that this package can change.
func (h *helper) reset() error {
	err := errors.Join(h.stopServer(), unexport(), netdev.SetDown(wire.StandbyNetdev), setIPv4("all/arp_ignore", "0"))
	if pseudofs.At("/sys/class/infiniband").Has(standby.Device) {
		err = errors.Join(err, standby.Remove())
	}
	for _, name := range []string{wire.Netdev, wire.StandbyNetdev} {
		if failure := netdev.DeleteAddress(name, Service); !errors.Is(failure, unix.EADDRNOTAVAIL) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
