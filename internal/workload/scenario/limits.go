package scenario

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"rdmascope/internal/linux/proc"
	"rdmascope/internal/verbs"
)

// ObjectsAllowed is the rdma cgroup's limit for ObjectLimit, with room for what a provider creates on its own.
const ObjectsAllowed = 16

func (s *runner) openDevice() *verbs.Context {
	device, err := verbs.OpenDevice(s.Device)
	s.must("opening the device", err)
	s.cleanup(device.Close)
	return device
}

func handleLimit(s *runner) {
	device, err := verbs.OpenDevice(s.Device)
	if err == nil {
		s.cleanup(device.Close)
	}
	s.expectErrno(unix.EAGAIN, "opening the device beyond the rdma cgroup's hca_handle", err)
}

func objectLimit(s *runner) {
	device := s.openDevice()
	// fill returns how many objects fit, having destroyed them again.
	fill := func() int {
		var pds []*verbs.PD
		var err error
		for err == nil && len(pds) <= ObjectsAllowed {
			var pd *verbs.PD
			if pd, err = device.AllocPD(); err == nil {
				pds = append(pds, pd)
			}
		}
		for _, pd := range pds {
			s.must("destroying a PD", pd.Destroy())
		}
		s.expectErrno(unix.EAGAIN, fmt.Sprintf("creating more objects than the rdma cgroup's hca_object=%d", ObjectsAllowed), err)
		return len(pds)
	}
	first := fill()
	if first == 0 {
		s.failf("objects can be created within the rdma cgroup's limit", "the first PD was refused, although the rdma cgroup allows %d objects", ObjectsAllowed)
	}
	equal(s, "the number of objects that fit, once all were destroyed,", fill(), first)
}

func memlock(s *runner) {
	const pages = 64
	page := os.Getpagesize()
	pd, err := s.openDevice().AllocPD()
	s.must("creating a PD", err)
	s.cleanup(pd.Destroy)
	memory, err := unix.Mmap(-1, 0, 2*pages*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	s.must("mapping memory", err)
	s.cleanup(func() error { return unix.Munmap(memory) })
	pinned := s.pinnedBytes()
	s.limitLockedMemory(pinned + uint64(pages*page))

	refused := func(what string, region []byte) {
		mr, err := pd.Register(region)
		if err == nil {
			s.cleanup(mr.Destroy)
		}
		s.expectErrno(unix.ENOMEM, what, err)
	}
	most := pages * 3 / 4 * page
	for range 3 { // what a refusal or a release fails to give back adds up
		refused("registering twice the memlock limit", memory)
		mr, err := pd.Register(memory[:most])
		s.must("registering memory within the memlock limit after a refusal", err)
		refused("registering a second region that passes the memlock limit", memory[most:2*most])
		s.must("deregistering memory", mr.Destroy())
	}
	equal(s, "the memory that counts as pinned afterwards, in bytes,", s.pinnedBytes(), pinned)
}

func (s *runner) pinnedBytes() uint64 {
	self, err := proc.New("/proc").Credentials(uint32(os.Getpid()))
	s.must("reading the process's pinned memory", err)
	return self.Pinned.V
}

// limitLockedMemory also takes from this thread the capability that lifts the limit. The thread ends with the scenario.
func (s *runner) limitLockedMemory(bytes uint64) {
	runtime.LockOSThread()
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	s.must("reading the capabilities", unix.Capget(&header, &sets[0]))
	sets[0].Effective &^= 1 << unix.CAP_IPC_LOCK
	s.must("dropping CAP_IPC_LOCK", unix.Capset(&header, &sets[0]))
	var old unix.Rlimit
	s.must("reading the memlock limit", unix.Getrlimit(unix.RLIMIT_MEMLOCK, &old))
	if old.Max < bytes {
		s.verdict.NotApplicable = fmt.Sprintf("the hard memlock limit is below %d bytes: raise it", bytes)
		runtime.Goexit()
	}
	s.must("setting the memlock limit", unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: bytes, Max: old.Max}))
	s.cleanup(func() error { return unix.Setrlimit(unix.RLIMIT_MEMLOCK, &old) })
}
