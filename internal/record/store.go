package record

import (
	"bytes"
	"io"
	"os"
	"time"

	"rdmascope/internal/input/ring"
	"rdmascope/internal/input/tracedat"
)

// store keeps records for saving: all of them or the latest, in memory or in a file.
type store struct {
	geometry ring.Geometry
	limit    int      // in pages; 0 keeps all
	spool    *os.File // if set, holds the finished pages
	packers  []packer // by CPU
	pages    []storedPage
	// dropped is the time of the last record that was discarded. Older ones, which idle CPUs still hold, are left out too.
	dropped time.Duration
	err     error
}

type packer struct {
	ring.Packer
	last time.Duration
}

type storedPage struct {
	cpu  int
	last time.Duration
	data []byte // nil if spooled
}

func (s *store) add(r *ring.Record) {
	for len(s.packers) <= r.CPU {
		s.packers = append(s.packers, packer{Packer: ring.Packer{Geometry: s.geometry}})
	}
	p := &s.packers[r.CPU]
	page := storedPage{cpu: r.CPU, last: p.last, data: p.Add(r)}
	p.last = r.Time
	if page.data == nil || s.err != nil {
		return
	}
	if s.spool != nil {
		_, s.err = s.spool.Write(page.data)
		if s.err != nil {
			return
		}
		page.data = nil
	}
	s.pages = append(s.pages, page)
	if s.limit > 0 && len(s.pages) > s.limit {
		s.dropped = max(s.dropped, s.pages[0].last)
		s.pages[0].data, s.pages = nil, s.pages[1:]
	}
}

// cpuData gives readers of what is kept now.
func (s *store) cpuData() ([]tracedat.CPUData, error) {
	if s.dropped != 0 {
		return s.withoutStale()
	}
	return s.allPages(), nil
}

func (s *store) allPages() []tracedat.CPUData {
	readers := make([][]io.Reader, max(1, len(s.packers)))
	size := int64(s.geometry.PageSize)
	for i, page := range s.pages {
		var r io.Reader = bytes.NewReader(page.data)
		if page.data == nil {
			r = io.NewSectionReader(s.spool, int64(i)*size, size)
		}
		readers[page.cpu] = append(readers[page.cpu], r)
	}
	for cpu := range s.packers {
		if page := s.packers[cpu].Page(); page != nil {
			readers[cpu] = append(readers[cpu], bytes.NewReader(page))
		}
	}
	cpus := make([]tracedat.CPUData, len(readers))
	for cpu, pages := range readers {
		cpus[cpu] = tracedat.CPUData{Pages: len(pages), Data: io.MultiReader(pages...)}
	}
	return cpus
}

func (s *store) withoutStale() ([]tracedat.CPUData, error) {
	fresh := store{geometry: s.geometry}
	err := replay(s.geometry, s.allPages(), func(r *ring.Record) {
		if r.Time > s.dropped {
			fresh.add(r)
		}
	})
	return fresh.allPages(), err
}

func replay(g ring.Geometry, cpus []tracedat.CPUData, each func(*ring.Record)) error {
	var streams []*ring.Stream
	for cpu, data := range cpus {
		page := make([]byte, g.PageSize)
		streams = append(streams, &ring.Stream{CPU: cpu, Geometry: g, NextPage: func() ([]byte, error) {
			if data.Pages == 0 {
				return nil, nil
			}
			data.Pages--
			_, err := io.ReadFull(data.Data, page)
			return page, err
		}})
	}
	return ring.Merge(streams, ring.Forever, each)
}
