package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdmascope/internal/finding"
	"rdmascope/internal/snapshot"
)

func objectsRule() rule {
	return rule{examine: examineObjects, finds: []finding.ID{finding.ObjectsNearMaximum, finding.ObjectsGrowing}}
}

// holder is an object's owner, without the thread.
type holder struct {
	pid  uint32
	name string
}

func countByOwner(owners *snapshot.Owners, objects []snapshot.Object) map[holder]int {
	counts := map[holder]int{}
	for i := range objects {
		owner := owners.Of(&objects[i])
		counts[holder{owner.PID, owner.Comm}]++
	}
	return counts
}

func (h holder) String() string {
	if h.pid == 0 {
		return cmp.Or(h.name, "an unknown process")
	}
	return processName(h.name, h.pid)
}

func largestFirst(counts map[holder]int) []holder {
	holders := make([]holder, 0, len(counts))
	for h := range counts {
		holders = append(holders, h)
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a.String(), b.String())) })
	return holders
}

func examineObjects(h *host) {
	if len(h.ports) == 0 {
		return
	}
	h.lacks("objects against the device's maxima", snapshot.SourceMaxima, snapshot.SourceCounts)
	var samples []*snapshot.Sample
	for _, s := range h.history {
		for _, sample := range s.Samples {
			if (s == h.Snapshot || sameBoot(s, h.Snapshot)) && (len(samples) == 0 || sample.Time.After(samples[len(samples)-1].Time)) {
				samples = append(samples, sample)
			}
		}
	}
	if len(samples) < 3 {
		h.skipMinor(minorGap{"objects that grow", "that takes --watch, or dumps of one boot over time", []finding.ID{finding.ObjectsNearMaximum}})
	}
	for _, d := range h.present() {
		for _, kind := range snapshot.Kinds {
			examineMaximum(h, d, kind)
			if len(samples) >= 3 {
				examineGrowth(h, d.Name, kind, samples)
			}
		}
	}
}

func examineMaximum(h *host, d *snapshot.Device, kind snapshot.Kind) {
	now := h.Latest().Device(d.Name)
	used, most := now.Counts[kind], d.Max[kind]
	if most == 0 || !nearly(used, most) {
		return
	}
	counts := countByOwner(h.owners, now.Objects[kind])
	h.found(observation{
		id: finding.ObjectsNearMaximum, severity: severityIf(used >= most, finding.Error, finding.Warning), subject: fmt.Sprint(d.Name, " ", kind), device: d.Name,
		summary: fmt.Sprintf("%s has %d objects of kind %s, and its maximum is %d.", d.Name, used, kind, most),
		evidence: append([]string{fmt.Sprintf("%s: %s count %d, maximum %d", d.Name, kind, used, most)},
			atMost(4, each(largestFirst(counts), func(o holder) string { return fmt.Sprintf("%s has %d", o, counts[o]) }))...),
	})
}

func examineGrowth(h *host, device string, kind snapshot.Kind, samples []*snapshot.Sample) {
	var tallies []map[holder]int
	for _, sample := range samples {
		if objects, listed := sample.Device(device).Objects[kind]; listed {
			tallies = append(tallies, countByOwner(h.owners, objects))
		}
	}
	if len(tallies) == 0 {
		examineCountGrowth(h, device, kind, samples)
		return
	}
	for _, owner := range largestFirst(tallies[len(tallies)-1]) {
		series := each(tallies, func(counts map[holder]int) int { return counts[owner] })
		if !growsSteadily(series) || h.exam.PID != 0 && owner.pid != h.exam.PID {
			continue
		}
		span := interval{samples[0], samples[len(samples)-1]}
		h.found(observation{
			id: finding.ObjectsGrowing, severity: finding.Warning, subject: fmt.Sprint(device, " ", kind, " ", owner), device: device, detail: owner.String(),
			summary:  fmt.Sprintf("The %s count of %s on %s grew steadily from %d to %d in %s.", kind, owner, device, series[0], series[len(series)-1], span),
			evidence: []string{fmt.Sprintf("%s %s of %s: %s", device, kind, owner, strings.Join(each(series, strconv.Itoa), ", "))},
		})
	}
}

// growsSteadily reports whether a series rose several times, never fell, and has not stopped rising.
func growsSteadily(series []int) bool {
	const leastGrowth = 5
	steps := len(slices.Compact(slices.Clone(series))) - 1
	last := len(series) - 1
	return last >= 2 && slices.IsSorted(series) && steps >= max(2, last/3) && series[last] > series[last-2] && series[last]-series[0] >= leastGrowth
}
