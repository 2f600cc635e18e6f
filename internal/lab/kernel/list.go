package kernel

import (
	"context"
	"path/filepath"
	"slices"
)

// Listed is a series of the distribution's kernels, which --kernel takes by its Name.
type Listed struct {
	Name string `json:"name"`
	// Version, Suite, Packages and DownloadBytes describe what would be fetched. They are absent if it is only in the cache.
	Version       string   `json:"version,omitempty"`
	Suite         string   `json:"suite,omitempty"`
	Packages      []string `json:"packages,omitempty"`
	DownloadBytes uint64   `json:"download_bytes,omitempty"`
	// Cached is the release that boots without a network, if there is one.
	Cached  string `json:"cached,omitempty"`
	Default bool   `json:"default"`
	Latest  bool   `json:"latest"`
	// Source is set if "lab kernel build --source" takes Name too.
	Source bool `json:"source"`
}

// Listing is what can be had, oldest first.
type Listing struct {
	Kernels []Listed `json:"kernels"`
	// Incomplete says which sources could not be read.
	Incomplete string `json:"incomplete,omitempty"`
}

// List asks the mirror, and adds what is in the cache. It fails only if neither has an answer.
func (s Store) List(ctx context.Context) (Listing, error) {
	packages := &archive{store: s}
	defer packages.close()
	cached := s.cachedSeries("kernels")
	offers, gaps := packages.all(ctx, kernelsIn)
	if ctx.Err() != nil || gaps != nil && len(cached) == 0 {
		return Listing{}, gaps
	}
	var sources []offer
	defaultSeries, latest := s.linkedSeries(defaultLink), s.newestCached("kernels")
	if gaps == nil {
		sources, _ = packages.all(ctx, sourcesIn) // the lists have been read
		gaps, latest = packages.gaps(), latestOf(offers)
		if defaultSeries == "" {
			defaultSeries, _ = packages.defaultSeries(ctx) // there may be none
		}
	}
	names := slices.Clone(cached)
	for _, o := range offers {
		names = append(names, o.root().series())
	}
	slices.SortFunc(names, compareVersions)
	listing := Listing{Kernels: []Listed{}}
	for _, name := range slices.Compact(names) {
		listed := Listed{Name: name, Default: name == defaultSeries, Latest: name == latest}
		if o, ok := ofSeries(offers, name); ok {
			listed.Version, listed.Suite = o.root().version, o.suite
			for _, p := range o.packages {
				listed.Packages = append(listed.Packages, p.name)
				listed.DownloadBytes += p.size
			}
		}
		if image, ok := packagedImage(filepath.Join(s.Dir, "kernels", name)); ok {
			listed.Cached = filepath.Base(image)[len("vmlinuz-"):]
		}
		_, offered := ofSeries(sources, name)
		listed.Source = offered || exists(filepath.Join(s.Dir, "source", name))
		listing.Kernels = append(listing.Kernels, listed)
	}
	if gaps != nil {
		listing.Incomplete = gaps.Error()
	}
	return listing, nil
}
