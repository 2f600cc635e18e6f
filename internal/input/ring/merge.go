package ring

import (
	"container/heap"
	"math"
	"time"
)

// Stream is one CPU's records.
type Stream struct {
	CPU      int
	Geometry Geometry
	// NextPage returns nil if no page is ready, or at the end. It may reuse the previous page's memory.
	NextPage func() ([]byte, error)

	page   Page
	head   Record
	loaded bool
}

func (s *Stream) load() error {
	for !s.loaded {
		var err error
		if s.loaded, err = s.page.Next(&s.head); err != nil || s.loaded {
			s.head.CPU = s.CPU
			return err
		}
		page, err := s.NextPage()
		if page == nil || err != nil {
			return err
		}
		if s.page, err = s.Geometry.Open(page); err != nil {
			return err
		}
	}
	return nil
}

// Forever makes Merge drain its streams.
const Forever = time.Duration(math.MaxInt64)

// Merge passes on, in time order, the records up to a time. It can be called again for later ones.
// A stream that fails ends there and the others go on; the first such error is returned.
func Merge(streams []*Stream, until time.Duration, each func(*Record)) (err error) {
	ready := func(s *Stream) bool {
		if failure := s.load(); failure != nil && err == nil {
			err = failure
		}
		return s.loaded && s.head.Time <= until
	}
	var due earliestFirst
	for _, s := range streams {
		if ready(s) {
			due = append(due, s)
		}
	}
	heap.Init(&due)
	for len(due) > 0 {
		s := due[0]
		each(&s.head)
		s.loaded = false
		if ready(s) {
			heap.Fix(&due, 0)
		} else {
			heap.Pop(&due)
		}
	}
	return err
}

type earliestFirst []*Stream

func (h earliestFirst) Len() int      { return len(h) }
func (h earliestFirst) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h earliestFirst) Less(i, j int) bool {
	a, b := &h[i].head, &h[j].head
	return a.Time < b.Time || a.Time == b.Time && a.CPU < b.CPU
}
func (h *earliestFirst) Push(s any) { *h = append(*h, s.(*Stream)) }
func (h *earliestFirst) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
