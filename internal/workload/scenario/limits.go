package scenario

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"rdmascope/internal/linux/proc"
	"rdmascope/internal/verbs"
)

// ObjectsAllowed is the rdma cgroup's limit for ObjectLimit, with room for what a provider creates on its own.
const ObjectsAllowed = 16

func (s *stage) openDevice() *verbs.Context {
	device, err := verbs.OpenDevice(s.Device)
	s.must("the device opens", err)
	s.atEnd(device.Close)
	return device
}

func (s *stage) refusedWith(errno unix.Errno, what string, err error) {
	if !errors.Is(err, errno) {
		seen := "it succeeded"
		if err != nil {
			seen = err.Error()
		}
		s.failf(what+" fails with "+unix.ErrnoName(errno), "%s", seen)
	}
}

func handleLimit(s *stage) {
	device, err := verbs.OpenDevice(s.Device)
	if err == nil {
		s.atEnd(device.Close)
	}
	s.refusedWith(unix.EAGAIN, "opening the device beyond the rdma cgroup's hca_handle", err)
}

func objectLimit(s *stage) {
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
			s.must("a PD can be destroyed", pd.Destroy())
		}
		s.refusedWith(unix.EAGAIN, fmt.Sprintf("creating more objects than the rdma cgroup's hca_object=%d", ObjectsAllowed), err)
		return len(pds)
	}
	first := fill()
	if first == 0 {
		s.failf("objects can be created within the rdma cgroup's limit", "the first was refused")
	}
	equal(s, "the number of objects that fit, once all were destroyed,", fill(), first)
}

func memlock(s *stage) {
	const pages = 64
	page := os.Getpagesize()
	pd, err := s.openDevice().AllocPD()
	s.must("a PD can be created", err)
	s.atEnd(pd.Destroy)
	memory, err := unix.Mmap(-1, 0, 2*pages*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	s.must("memory can be mapped", err)
	s.atEnd(func() error { return unix.Munmap(memory) })
	pinned := s.pinnedBytes()
	s.limitLockedMemory(pinned + uint64(pages*page))

	refused := func(what string, region []byte) {
		mr, err := pd.Register(region)
		if err == nil {
			s.atEnd(mr.Destroy)
		}
		s.refusedWith(unix.ENOMEM, what, err)
	}
	most := pages * 3 / 4 * page
	for range 3 { // what a refusal or a release fails to give back adds up
		refused("registering twice the memlock limit", memory)
		mr, err := pd.Register(memory[:most])
		s.must("memory within the memlock limit can be registered after a refusal", err)
		refused("registering a second region that passes the memlock limit", memory[most:2*most])
		s.must("memory can be deregistered", mr.Destroy())
	}
	equal(s, "the memory that counts as pinned afterwards, in bytes,", s.pinnedBytes(), pinned)
}

func (s *stage) pinnedBytes() uint64 {
	self, err := proc.New("/proc").Credentials(uint32(os.Getpid()))
	s.must("the process's pinned memory can be read", err)
	return self.Pinned.V
}

// limitLockedMemory also takes from this thread the capability that lifts the limit. The thread ends with the scenario.
func (s *stage) limitLockedMemory(bytes uint64) {
	runtime.LockOSThread()
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	s.must("capabilities can be read", unix.Capget(&header, &sets[0]))
	sets[0].Effective &^= 1 << unix.CAP_IPC_LOCK
	s.must("CAP_IPC_LOCK can be dropped", unix.Capset(&header, &sets[0]))
	var old unix.Rlimit
	s.must("the memlock limit can be read", unix.Getrlimit(unix.RLIMIT_MEMLOCK, &old))
	if old.Max < bytes {
		s.verdict.NotApplicable = fmt.Sprintf("the hard memlock limit is below %d bytes: raise it", bytes)
		runtime.Goexit()
	}
	s.must("the memlock limit can be set", unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: bytes, Max: old.Max}))
	s.atEnd(func() error { return unix.Setrlimit(unix.RLIMIT_MEMLOCK, &old) })
}
