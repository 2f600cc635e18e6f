package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// defaultImages stand for the default kernel of Debian and of Ubuntu.
	defaultImages = `^linux-image-(amd64|generic)$`
	// images are the packages from which dependencies lead to a whole kernel, of the flavour for any machine. On Ubuntu
	// only the meta-packages do: nothing else depends on the package that has the RDMA modules.
	images  = `^linux-image-(amd64|generic(-hwe)?(-\d+\.\d+)?|\d+\.\d+(\.\d+)?(-\d+|\+[a-z0-9.+]+)?-amd64)$`
	sources = `^linux-source-\d+\.\d+(\.\d+)?$`
)

// offer is a kernel, or a kernel's source, that can be fetched.
type offer struct {
	apt   *apt
	suite string
	// packages starts with the one that depends on the others.
	packages []debPackage
}

func (o offer) root() debPackage { return o.packages[0] }

// stock holds what one set of apt sources offers: the newest of each series, oldest series first.
type stock struct {
	kernels, sources []offer
}

func kernelsIn(s stock) []offer { return s.kernels }
func sourcesIn(s stock) []offer { return s.sources }

// archive finds kernels in the host's apt sources, and then in Debian's other suites. It fetches the package lists of
// each when they are first needed.
type archive struct {
	store        Store
	host, others *apt
	hostStock    stock
	// otherStock is nil until the other suites were tried. If they failed it is empty, and otherErr says why.
	otherStock *stock
	otherErr   error
}

func (a *archive) close() {
	for _, opened := range []*apt{a.host, a.others} {
		if opened != nil {
			opened.close()
		}
	}
}

func (a *archive) openHost(ctx context.Context) (err error) {
	if a.host != nil {
		return nil
	}
	a.store.sayf("reading the distribution's package lists")
	if a.host, err = a.store.openApt(ctx, ""); err != nil {
		return err
	}
	a.hostStock, err = a.host.stock(ctx)
	return err
}

func (a *archive) openOthers(ctx context.Context) (stock, error) {
	list, err := otherSuites(a.host.indexes)
	if err != nil {
		return stock{}, err
	}
	a.store.sayf("reading the package lists of Debian's other suites")
	if a.others, err = a.store.openApt(ctx, list); err != nil {
		return stock{}, fmt.Errorf("read Debian's other suites: %w", err)
	}
	return a.others.stock(ctx)
}

// all returns one offer for each series, oldest first. The host's own sources win.
func (a *archive) all(ctx context.Context, kind func(stock) []offer) ([]offer, error) {
	if err := a.openHost(ctx); err != nil {
		return nil, err
	}
	if a.otherStock == nil {
		a.otherStock = &stock{}
		*a.otherStock, a.otherErr = a.openOthers(ctx)
	}
	return firstOfEachSeries(slices.Concat(kind(a.hostStock), kind(*a.otherStock))), ctx.Err()
}

// gaps says which sources could not be searched.
func (a *archive) gaps() error {
	gaps := []error{a.host.unread, a.otherErr}
	if a.others != nil {
		gaps = append(gaps, a.others.unread)
	}
	return errors.Join(gaps...)
}

// find returns the offer of a series. what names the kind in an error.
func (a *archive) find(ctx context.Context, kind func(stock) []offer, what, series string) (offer, error) {
	if err := a.openHost(ctx); err != nil {
		return offer{}, err
	}
	if found, ok := ofSeries(kind(a.hostStock), series); ok {
		return found, nil
	}
	offers, err := a.all(ctx, kind)
	if err != nil {
		return offer{}, err
	}
	if found, ok := ofSeries(offers, series); ok {
		return found, nil
	}
	var offered []string
	for _, o := range offers {
		offered = append(offered, o.root().series())
	}
	instead := "nor any other"
	if len(offered) > 0 {
		instead = "only " + strings.Join(offered, ", ")
	}
	return offer{}, errors.Join(fmt.Errorf("the distribution offers no %s %s, %s: give one that it has, or your own", what, series, instead), a.gaps())
}

// latest returns the newest series that is not a release candidate.
func (a *archive) latest(ctx context.Context, kind func(stock) []offer) (string, error) {
	offers, err := a.all(ctx, kind)
	if err != nil {
		return "", err
	}
	series := latestOf(offers)
	if series == "" {
		return "", errors.Join(errors.New("the distribution offers no released kernel: give your own"), a.gaps())
	}
	if gaps := a.gaps(); gaps != nil {
		a.store.sayf("warning: there may be a later kernel than %s: %v", series, gaps)
	}
	return series, nil
}

// defaultSeries is what "apt-get install" would bring, which need not be the newest in the host's sources.
func (a *archive) defaultSeries(ctx context.Context) (string, error) {
	if err := a.openHost(ctx); err != nil {
		return "", err
	}
	candidates, err := a.host.show(ctx, a.host.names(defaultImages), "--no-all-versions")
	if len(candidates) == 0 {
		return "", errors.Join(errors.New("apt offers neither linux-image-amd64 nor linux-image-generic: give --kernel a version, a file or a folder"), err, a.host.unread)
	}
	return candidates[0].series(), nil
}

func ofSeries(offers []offer, series string) (offer, bool) {
	for _, o := range offers {
		if o.root().series() == series {
			return o, true
		}
	}
	return offer{}, false
}

func latestOf(offers []offer) string {
	for _, o := range slices.Backward(offers) {
		if !o.root().isReleaseCandidate() {
			return o.root().series()
		}
	}
	return ""
}

func firstOfEachSeries(offers []offer) []offer {
	slices.SortStableFunc(offers, func(a, b offer) int { return compareVersions(a.root().series(), b.root().series()) })
	return slices.CompactFunc(offers, func(a, b offer) bool { return a.root().series() == b.root().series() })
}

func (a *apt) stock(ctx context.Context) (s stock, err error) {
	if s.kernels, err = a.offers(ctx, a.names(images), true); err != nil {
		return stock{}, err
	}
	s.sources, err = a.offers(ctx, a.names(sources), false)
	return s, err
}

// offers returns the newest offer of each series among the named packages, leaving out those with a part missing.
func (a *apt) offers(ctx context.Context, names []string, hasParts bool) ([]offer, error) {
	roots, err := a.show(ctx, names)
	if err != nil {
		return nil, err
	}
	suites, err := a.suites(ctx, names)
	if err != nil {
		return nil, err
	}
	var parts []debPackage
	if hasParts {
		if parts, err = a.partsOf(ctx, roots); err != nil {
			return nil, err
		}
	}
	find := func(d dependency) (debPackage, bool) {
		if i := slices.IndexFunc(parts, func(p debPackage) bool { return p.satisfies(d) }); i >= 0 {
			return parts[i], true
		}
		return debPackage{}, false
	}
	slices.SortStableFunc(roots, func(a, b debPackage) int {
		return cmp.Or(compareVersions(b.version, a.version), strings.Compare(b.name, a.name))
	})
	var offers []offer
	for _, root := range roots {
		packages, missing := []debPackage{root}, []string(nil)
		if hasParts {
			packages, missing = withParts(packages, find)
		}
		// A transitional meta-package leads to no package of its own series.
		isWhole := len(missing) == 0 && slices.ContainsFunc(packages, func(p debPackage) bool { return strings.Contains(p.name, "-"+root.series()) })
		if isWhole && root.series() != "" {
			offers = append(offers, offer{apt: a, suite: suites[root.String()], packages: packages})
		}
	}
	return firstOfEachSeries(offers), nil
}

// partsOf describes all that packages depend on for their kernel, directly or not, newest first.
func (a *apt) partsOf(ctx context.Context, packages []debPackage) ([]debPackage, error) {
	var parts []debPackage
	asked := map[string]bool{}
	for len(packages) > 0 {
		var names []string
		for _, p := range packages {
			for _, d := range slices.Concat(p.parts...) {
				if a.known[d.name] && !asked[d.name] {
					asked[d.name] = true
					names = append(names, d.name)
				}
			}
		}
		var err error
		if packages, err = a.show(ctx, names); err != nil {
			return nil, err
		}
		parts = append(parts, packages...)
	}
	slices.SortStableFunc(parts, func(a, b debPackage) int { return compareVersions(b.version, a.version) })
	return parts, nil
}

func (o offer) download(ctx context.Context) (files []string, err error) {
	for _, p := range o.packages {
		file, err := o.apt.download(ctx, p)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}
