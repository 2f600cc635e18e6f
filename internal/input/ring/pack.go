package ring

import "time"

// Packer fills pages with one CPU's records. A reader that keeps up gets nearly empty pages from the kernel, so they are repacked.
type Packer struct {
	Geometry Geometry

	data        []byte
	first, last time.Duration
	lost        int64
}

// recordOverhead is the most that goes before a record's data: a time extension, a header and a length.
const recordOverhead = 16

// Add appends a record. If it starts a new page, Add returns the finished one.
func (p *Packer) Add(r *Record) (finished []byte) {
	g := p.Geometry
	room := g.PageSize - g.headerSize() - g.LongSize - len(p.data)
	if r.Lost != 0 || r.Time < p.last || len(r.Data)+recordOverhead > room {
		finished = p.Page()
		p.data = p.data[:0]
	}
	if len(p.data) == 0 {
		p.first, p.last, p.lost = r.Time, r.Time, r.Lost
	}
	delta := uint64(r.Time - p.last)
	if delta >= 1<<deltaBits {
		p.header(typeExtend, delta&(1<<deltaBits-1))
		p.data, delta = g.Order().AppendUint32(p.data, uint32(delta>>deltaBits)), 0
	}
	if words := uint64(len(r.Data) / 4); words > 0 && words <= maxInlineType {
		p.header(words, delta)
	} else {
		p.header(0, delta)
		p.data = g.Order().AppendUint32(p.data, uint32(len(r.Data)+4))
	}
	p.data, p.last = append(p.data, r.Data...), r.Time
	return finished
}

func (p *Packer) header(kind, delta uint64) {
	word := delta<<typeBits | kind
	if p.Geometry.BigEndian {
		word = kind<<deltaBits | delta
	}
	p.data = p.Geometry.Order().AppendUint32(p.data, uint32(word))
}

// Page is a copy of the page being filled, or nil if that is empty.
func (p *Packer) Page() []byte {
	if len(p.data) == 0 {
		return nil
	}
	g := p.Geometry
	appendLong := func(b []byte, n uint64) []byte {
		if g.LongSize == 4 {
			return g.Order().AppendUint32(b, uint32(n))
		}
		return g.Order().AppendUint64(b, n)
	}
	commit := uint64(len(p.data))
	if p.lost != 0 {
		commit |= missedEvents
	}
	counted := p.lost > 0 && g.headerSize()+len(p.data)+g.LongSize <= g.PageSize
	if counted {
		commit |= missedStored
	}
	page := g.Order().AppendUint64(make([]byte, 0, g.PageSize), uint64(p.first))
	page = append(appendLong(page, commit), p.data...)
	if counted {
		page = appendLong(page, uint64(p.lost))
	}
	return page[:g.PageSize]
}
