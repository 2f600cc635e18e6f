package collect

import (
	"slices"

	"rdmascope/internal/snapshot"
)

// Listing says on which devices objects are listed.
//
// A listing over netlink races with the destruction of QPs, CQs, SRQs and PDs, and can make the kernel use freed memory,
// unless it has upstream commit 709ba0e5311b and its siblings. Counting objects does not touch them.
type Listing string

// The choices. The zero value is ListAlways.
const (
	ListAlways Listing = "always"
	// ListIfSafe only counts an adapter's objects, unless the kernel is known to have the fix. It is for repeated looks.
	ListIfSafe Listing = "if-safe"
)

// listingFix is the function that the fix added to ib_core.
const listingFix = "rdma_restrack_begin_del"

// withheldError says why a source is left unread although the host has it.
type withheldError string

func (e withheldError) Error() string { return string(e) }

// probeListingRisk says why a listing is not known to be safe, or gives "" if it is.
func (c *Collector) probeListingRisk() string {
	fixed, err := c.proc.HasSymbol(listingFix)
	switch {
	case err != nil:
		return "listing can hit a use-after-free, and /proc/kallsyms cannot be read to see whether this kernel has the fix"
	case !fixed:
		return "listing can hit a use-after-free on this kernel"
	}
	return ""
}

// listingRisk is "" for a soft device, which is for tests and development, and so is always listed.
func (r *run) listingRisk(t target) string {
	if t.presence != snapshot.Listed || r.sys.IsVirtual(t.name) {
		return ""
	}
	return r.memory.listingRisk()
}

// probeBeforeSampling keeps the time that reading the kernel's symbols takes out of the gap between two samples.
func (r *run) probeBeforeSampling() {
	if len(r.options.Kinds) > 0 && (r.options.Gap > 0 || r.options.Listing == ListIfSafe) {
		for _, t := range r.targets {
			r.listingRisk(t)
		}
	}
}

// kindsToList gives the kinds that this sample lists on a device, and records a source for each that is withheld.
func (m sampling) kindsToList(t target) []snapshot.Kind {
	kinds, ifSafe := slices.Clone(m.options.Kinds), m.options.Listing == ListIfSafe
	if len(kinds) == 0 || m.last && !ifSafe {
		return kinds
	}
	risk := m.listingRisk(t)
	switch {
	case risk == "":
		return kinds
	case ifSafe:
		for _, kind := range kinds {
			m.record(snapshot.Source{Name: snapshot.ObjectSource(kind), Subject: t.name, Sample: m.number},
				withheldError("counts only, since "+risk+`; "--list-objects always" lists anyway`))
		}
		return nil
	}
	// Only QPs and cm_ids show what is stuck by standing still between two samples. The rest are listed once.
	return slices.DeleteFunc(kinds, func(kind snapshot.Kind) bool { return kind != snapshot.KindQP && kind != snapshot.KindCMID })
}
