package nvme

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"net/netip"
	"time"

	"rdmascope/internal/ib"
	"rdmascope/internal/knownbug"
	"rdmascope/internal/linux/nvme"
	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/workload/scenario"
	"rdmascope/internal/workload/scenario/scratch"
	"rdmascope/internal/workload/scenario/storage"
)

func reset(s *scenario.S) {
	s = storage.Isolate(s)
	c := startTarget(s).connect("nr_io_queues=2")
	volume := c.volume()
	load := volume.StartLoadToCut(knownbug.NVMeTargetWaitsForRead)
	for range 2 {
		c.expectReconnect("after a reset", func() { s.Must("resetting a busy controller", c.Reset()) })
		load.ExpectProgress("after a reset")
	}
	volume.VerifySmall()
	s.Must("deleting a busy controller", c.Delete())
	load.ExpectFailure("after the controller was deleted")
}

func keepAlive(s *scenario.S) {
	s = storage.Isolate(s)
	t := startTarget(s)
	volume := t.connect("keep_alive_tmo=4").volume()
	silent := dial(t)
	command := connectCommand(keyedData, silent.Data.Remote())
	const timeoutAt, oneSecond = 48, 1000
	binary.LittleEndian.PutUint32(command[timeoutAt:], oneSecond)
	expectStatus(s, silent, "a Connect with a keep-alive timeout", command, success)
	s.Expect(silent.Endpoint, "silent host", ib.EventDisconnected)
	volume.VerifySmall()
}

func portRemoved(s *scenario.S) {
	s = storage.Isolate(s)
	t := startTarget(s)
	c := t.connect("nr_io_queues=2")
	load := c.volume().StartLoadToCut(knownbug.NVMeTargetWaitsForRead)
	removePort := func() {
		s.Must("disabling a busy port", t.port.Withdraw(t.Subsystem))
		c.await(nvme.Connecting, "the host notices that the port is gone")
	}
	c.expectReconnect("after the port came back", func() {
		removePort()
		// Where the target can have it so, the host gets fewer queues than it had.
		if err := t.LimitQueues(1); !errors.Is(err, fs.ErrNotExist) {
			s.Must("limiting the queues", err)
		}
		s.Must("enabling the port again", t.port.Offer(t.Subsystem))
	})
	load.ExpectProgress("after the port came back")
	removePort()
	s.Must("deleting a controller that waits for its target", c.Delete())
	load.ExpectFailure("after the controller was deleted")
}

func addressChanged(s *scenario.S) {
	storage.OnlyOnIWARP(s)
	device, failOver := storage.NewBondedDevice(s)
	s = s.On(device.Setting)
	storage.ExpectNothingLeft(s)
	t := startTarget(s)
	c := t.connect()
	load := c.volume().StartLoadToCut(knownbug.NVMeTargetWaitsForRead)
	c.expectReconnect("after a bond failed over", failOver)
	load.ExpectProgress("after a bond failed over")

	address := netip.PrefixFrom(s.Address, 24)
	device.Link.DeleteAddress(address)
	_, err := t.tryConnect(t.connection("duplicate_connect"))
	if err == nil {
		s.Failf("no connection is made to an address that is gone", "a controller was connected to an address that had been removed")
	}
	device.Link.AddAddress(address)
	load.Finish("after the address came back")
}

// onRemovableDevice returns the scenario on a device that it may remove.
func onRemovableDevice(s *scenario.S) (*scenario.S, *scratch.Device) {
	device := storage.NewDevice(s, scratch.Dummy(s))
	return s.On(device.Setting), device
}

func deviceRemoved(s *scenario.S) {
	s, device := onRemovableDevice(s)
	t := startTarget(s)
	c := t.connect()
	volume := c.volume()
	// A host that is built in hears of the removal too late, and lets go only when a command times out: see idleDeviceRemoved.
	builtIn := !pseudofs.At("/sys/module/nvme_rdma").Has("initstate")
	if builtIn {
		s.Must("shortening the I/O timeout", c.SetIOTimeout(time.Second))
	}
	load := volume.StartLoadToCut(knownbug.NVMeTargetWaitsForRead)
	device.Remove()
	if builtIn {
		s.Must("deleting a controller whose device is gone", c.Delete())
	}
	load.ExpectFailure("after the device was removed")
	c.await(nvme.Gone, "the controller is deleted with its device")

	device.Link.AddDevice()
	s.Must("disabling the port of a removed device", t.port.Withdraw(t.Subsystem))
	s.Must("enabling the port on the next device", t.port.Offer(t.Subsystem))
	t.connect().volume().VerifySmall()
}

func idleDeviceRemoved(s *scenario.S) {
	s, device := onRemovableDevice(s)
	c := startTarget(s).connect()
	device.Remove()
	c.await(nvme.Gone, "the controller is deleted with its device")
}
