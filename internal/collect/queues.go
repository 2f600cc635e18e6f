package collect

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"rdmascope/internal/driver"

	"rdmascope/internal/linux/proc"
	"rdmascope/internal/linux/ring"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

func (m sampling) readQueues() {
	if !m.wants(Queues) {
		return
	}
	forEach(m.snap.Processes, func(process *snapshot.Process) {
		pid, files := process.PID, process.Files
		m.source(snapshot.SourceQueues, pidSubject(pid), func(s *reading) error { return m.readQueuesOf(s, pid, files) })
	})
}

func (m sampling) readQueuesOf(s *reading, pid uint32, files []snapshot.HeldFile) error {
	// A mapping is read only if it is of a file that is known, by its device number, to be rxe's or siw's.
	deviceOf := map[uint64]string{}
	for _, file := range files {
		if _, sampled := m.into.Devices[file.Device]; sampled && strings.HasPrefix(file.Name, "uverbs") && driver.Named(m.sys.Driver(file.Device)).Soft {
			deviceOf[file.Inode] = file.Device
		}
	}
	if len(deviceOf) == 0 {
		return absentError("it holds no rxe or siw device; other drivers' mappings are device registers")
	}
	maps, err := m.proc.Maps(pid)
	if err != nil {
		return err
	}
	memory, err := m.proc.Dir(pid).Open("mem")
	if err != nil {
		return err
	}
	defer memory.Close()
	var failures []error
	for _, t := range m.targets {
		mappings := slices.DeleteFunc(slices.Clone(maps.Mappings), func(mapping proc.Mapping) bool { return deviceOf[mapping.Inode] != t.name })
		if len(mappings) > 0 {
			failures = append(failures, m.readRings(s, pid, t.name, liveMemory{memory, s}, mappings))
		}
	}
	return errors.Join(failures...)
}

// liveMemory extends the source's deadline with each read.
type liveMemory struct {
	io.ReaderAt
	reading *reading
}

func (l liveMemory) ReadAt(b []byte, offset int64) (int, error) {
	l.reading.alive()
	return l.ReaderAt.ReadAt(b, offset)
}

func (m sampling) readRings(s *reading, pid uint32, device string, memory io.ReaderAt, mappings []proc.Mapping) (err error) {
	owned := map[snapshot.Kind][]uint32{}
	s.keep(func() {
		for kind, objects := range m.into.Devices[device].Objects {
			for _, o := range objects {
				if o.PID != 0 && m.snap.Tasks[o.PID].PID == pid {
					owned[kind] = append(owned[kind], o.ID)
				}
			}
		}
	})
	var rings []snapshot.Ring
	rxe := m.sys.Driver(device) == driver.RXE
	if rxe {
		rings, err = ring.ReadRxe(memory, mappings, len(owned[snapshot.KindSRQ]) > 0)
	} else {
		rings, err = ring.ReadSiw(memory, mappings)
	}
	queues := make([]snapshot.Queue, len(rings))
	for i, r := range rings {
		queues[i] = snapshot.Queue{Ring: r, PID: pid, Device: device}
		if m.wants(QueueBytes) && m.last {
			err = errors.Join(err, m.saveRing(s, &queues[i], memory))
		}
	}
	if rxe {
		nameQueues(queues, snapshot.SendRing, owned[snapshot.KindQP])
		nameQueues(queues, snapshot.CompletionRing, owned[snapshot.KindCQ])
		if len(owned[snapshot.KindSRQ]) == 0 {
			nameQueues(queues, snapshot.ReceiveRing, owned[snapshot.KindQP])
		}
	}
	s.keep(func() { m.into.Queues = append(m.into.Queues, queues...) })
	return err
}

func (m sampling) saveRing(s *reading, queue *snapshot.Queue, memory io.ReaderAt) error {
	data, err := ring.Copy(queue.Ring, memory)
	if err == nil {
		queue.Blob = fmt.Sprintf("queues/%d/%x.bin", queue.PID, queue.Address)
		s.keep(func() { m.snap.Blobs[queue.Blob] = data })
	}
	return err
}

// nameQueues pairs the rings of a role with objects. rxe hands out both mapping offsets and numbers in rising order.
func nameQueues(queues []snapshot.Queue, role snapshot.RingRole, ids []uint32) {
	var ofRole []*snapshot.Queue
	for i := range queues {
		if queues[i].Role == role {
			ofRole = append(ofRole, &queues[i])
		}
	}
	if len(ofRole) == len(ids) {
		for i, queue := range ofRole {
			queue.Object = opt.Of(ids[i])
		}
	}
}
