// Package exporter gives a host's RDMA state as Prometheus metrics.
package exporter

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"rdmascope/internal/monitor/result"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/version"
)

// DefaultMaxOwners covers the jobs and daemons of a shared GPU host.
const DefaultMaxOwners = 20

// Freshness is how long one reading of ports and counters serves all who ask.
const Freshness = time.Second

// Exporter makes pages of metrics.
type Exporter struct {
	// ReadPorts reads devices, ports and counters. It is called by scrapes, one at a time.
	ReadPorts func(context.Context) (*snapshot.Snapshot, error)
	// MaxOwners is how many owners are named.
	MaxOwners int
	// NodeExporterNames adds the node_infiniband_* metrics.
	NodeExporterNames bool
	// Tracer may be nil.
	Tracer *Tracer

	digest atomic.Pointer[digest]

	mutex  sync.Mutex // guards the rest
	latest *snapshot.Snapshot
	readAt time.Time
	took   time.Duration
}

// Publish puts a survey into all later pages. It is for one goroutine.
func (e *Exporter) Publish(survey *result.Survey) {
	e.digest.Store(digestOf(survey, e.digest.Load(), e.MaxOwners))
}

// PublishAll publishes each survey as it comes, until ctx ends.
func (e *Exporter) PublishAll(ctx context.Context, surveys <-chan *result.Survey) {
	for {
		select {
		case <-ctx.Done():
			return
		case survey := <-surveys:
			e.Publish(survey)
		}
	}
}

func (e *Exporter) readPorts(ctx context.Context) (*snapshot.Snapshot, time.Duration, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.latest == nil || time.Since(e.readAt) >= Freshness {
		started := time.Now()
		// A scraper that gives up must not end the read before a hang is noticed, or each would start another.
		s, err := e.ReadPorts(context.WithoutCancel(ctx))
		if err != nil {
			return nil, 0, err
		}
		e.latest, e.readAt, e.took = s, time.Now(), time.Since(started)
	}
	return e.latest, e.took, nil
}

var build = sync.OnceValue(version.This)

// Page gives all metrics in the text format.
func (e *Exporter) Page(ctx context.Context) ([]byte, error) {
	s, took, err := e.readPorts(ctx)
	if err != nil {
		return nil, err
	}
	var p page
	p.add(buildInfo, 1, build().Version, build().Commit)
	p.add(scrapeDuration, took.Seconds())
	for _, device := range s.Devices {
		p.addDevice(s, device)
		if e.NodeExporterNames {
			p.addCompat(s, device)
		}
	}
	failures := failuresOf(s)
	if d := e.digest.Load(); d != nil {
		p.addSurvey(d, s, time.Now())
		for labels, count := range d.failures {
			if device := labels[1]; device == "" || s.Device(device) != nil {
				failures[labels] = max(failures[labels], count)
			}
		}
	}
	addAll(&p, sourceFailures, failures)
	if e.Tracer != nil {
		p.addTrace(e.Tracer)
	}
	return p.appendTo(make([]byte, 0, 64<<10)), nil
}
