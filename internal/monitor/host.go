// Package monitor looks at a host again and again, for the exporter and the live view. It keeps the cheap reading of
// ports and counters apart from the costly survey of objects and findings.
package monitor

import (
	"context"
	"os"

	"rdmascope/internal/collect"
	"rdmascope/internal/input/dumpfile"
	"rdmascope/internal/input/saved"
	"rdmascope/internal/snapshot"
)

// Reader takes a snapshot.
type Reader func(context.Context) (*snapshot.Snapshot, error)

// Host is something to monitor.
type Host struct {
	// ReadPorts reads devices, ports, counters and the numbers of objects.
	ReadPorts Reader
	// ReadAll reads all that the doctor needs. It is for one goroutine.
	ReadAll Reader
}

func portOptions(base collect.Options) collect.Options {
	base.Parts, base.Gap = collect.Attributes|collect.Ports|collect.Counters|collect.Counts, 0
	return base
}

// surveyOptions leaves out the rings, which would mean reading other programs' memory all day.
func surveyOptions(base collect.Options) collect.Options {
	needs := collect.ForDoctor()
	base.Parts, base.Kinds = needs.Parts&^collect.Queues, needs.Kinds
	return base
}

// Live is this host. Of base, Exclude, Deadline and MaxRate count, and for a survey Gap.
func Live(base collect.Options) Host {
	limits := &limitCache{query: collect.QueryInChild}
	options := surveyOptions(base)
	options.QueryDevice = limits.get
	full := collect.Live(options)
	return Host{
		ReadPorts: collect.Live(portOptions(base)).Collect,
		ReadAll: func(ctx context.Context) (*snapshot.Snapshot, error) {
			s, err := full.Collect(ctx)
			if err == nil {
				limits.review(s)
			}
			return s, err
		},
	}
}

// Saved is a dump, which is read once, or a folder with a sys/ tree, which is read anew each time.
func Saved(ctx context.Context, path string, base collect.Options) (Host, error) {
	reader := func(options collect.Options) Reader {
		return func(ctx context.Context) (*snapshot.Snapshot, error) {
			return saved.Load(ctx, path, options, dumpfile.Selection{Kinds: snapshot.Kinds})
		}
	}
	host := Host{ReadPorts: reader(portOptions(base)), ReadAll: reader(surveyOptions(base))}
	s, err := host.ReadAll(ctx)
	if info, statErr := os.Stat(path); statErr != nil || !info.IsDir() {
		host = Fixed(s)
	}
	return host, err
}

// Fixed is a host that never changes.
func Fixed(s *snapshot.Snapshot) Host {
	read := func(context.Context) (*snapshot.Snapshot, error) { return s, nil }
	return Host{ReadPorts: read, ReadAll: read}
}
