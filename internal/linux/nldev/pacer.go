package nldev

import (
	"context"
	"sync"
	"time"
)

// Pacer spreads queries over time. Listings may share one. The nil Pacer sets no limit.
type Pacer struct {
	perSecond int
	mutex     sync.Mutex
	free      time.Time // when the queries made so far are paid for
}

// NewPacer allows perSecond objects a second, or any number if that is 0.
func NewPacer(perSecond int) *Pacer {
	if perSecond <= 0 {
		return nil
	}
	return &Pacer{perSecond: perSecond}
}

// batch is how many requests to send at once: a tenth of a second's worth at most.
func (p *Pacer) batch() int {
	if p == nil {
		return batchSize
	}
	return min(batchSize, max(1, p.perSecond/10))
}

// wait sleeps for as long as the objects just queried require. It calls alive meanwhile, so that this is not taken for a hang.
func (p *Pacer) wait(ctx context.Context, objects int, alive func()) error {
	if p == nil {
		return ctx.Err()
	}
	p.mutex.Lock()
	if now := time.Now(); p.free.Before(now) {
		p.free = now
	}
	p.free = p.free.Add(time.Duration(objects) * time.Second / time.Duration(p.perSecond))
	until := p.free
	p.mutex.Unlock()
	for ctx.Err() == nil && time.Now().Before(until) {
		time.Sleep(min(time.Until(until), 50*time.Millisecond))
		if alive != nil {
			alive()
		}
	}
	return ctx.Err()
}
