package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdmascope/internal/finding"
	"rdmascope/internal/snapshot"
)

// NeedsListing reports whether a finding cannot be made on a host whose objects are only counted.
func NeedsListing(id finding.ID) bool {
	return slices.Contains([]finding.ID{
		finding.QPError, finding.HalfOpen, finding.NoListener, finding.HandshakeStalled, finding.NotAccepting, finding.WorkStalled,
	}, id)
}

func (h *host) countsOnly(device string) bool {
	return slices.ContainsFunc(h.CountedOnly(), func(s snapshot.Source) bool { return s.Subject == device })
}

// countsShowUse tells a port that is in use where its QPs are not listed. It goes by MRs, because the kernel has QPs on
// an idle device too, and libraries open every device to choose one. A count does not say which of several ports is used.
func (p *port) countsShowUse() bool {
	return len(p.device.Ports) == 1 && p.host.Latest().Device(p.device.Name).Counts[snapshot.KindMR] > 0 && p.host.countsOnly(p.device.Name)
}

// examineCountGrowth is examineGrowth for a device whose objects are only counted, and so have no known owner.
func examineCountGrowth(h *host, device string, kind snapshot.Kind, samples []*snapshot.Sample) {
	if !h.countsOnly(device) {
		return
	}
	h.skip("whose objects grow", h.why(snapshot.ObjectSource(snapshot.KindQP), device), device)
	var series []int
	for _, sample := range samples {
		if count, known := sample.Device(device).Counts[kind]; known {
			series = append(series, int(count))
		}
	}
	if h.exam.PID != 0 || !growsSteadily(series) {
		return
	}
	span := interval{before: samples[0], after: samples[len(samples)-1]}
	h.found(observation{
		id: finding.ObjectsGrowing, severity: finding.Warning, subject: fmt.Sprint(device, " ", kind), device: device,
		summary:  fmt.Sprintf("The %s count of %s grew steadily from %d to %d in %s.", kind, device, series[0], series[len(series)-1], span),
		evidence: []string{fmt.Sprintf("%s %s of all owners: %s", device, kind, strings.Join(each(series, strconv.Itoa), ", "))},
	})
}
