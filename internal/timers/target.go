// Package timers works out how long a reliable connection takes to notice a dead peer: from settings, from a job's
// environment, and for the connections of a host. It touches nothing.
package timers

import (
	"fmt"
	"time"

	"rdmascope/internal/driver"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/text"
)

// Choice is a pair of settings, and their nominal time to notice a dead peer.
type Choice struct {
	AckTimeout ib.AckTimeout
	RetryCount uint8
	Detection  time.Duration
}

// Meeting gives for each retry count, the highest first, the longest ACK timeout that stays within a bound.
// A setting that is given is kept.
func Meeting(bound time.Duration, fixed ib.QPSettings) (choices []Choice) {
	for retries := ib.MaxRetryCount; retries >= 0; retries-- {
		for timeout := ib.MaxAckTimeout; timeout > 0; timeout-- {
			if fixed.RetryCount.OK && int(fixed.RetryCount.V) != retries || fixed.AckTimeout.OK && fixed.AckTimeout.V != timeout {
				continue
			}
			if d, _ := timeout.Detection(uint8(retries)); d <= bound {
				choices = append(choices, Choice{timeout, uint8(retries), d})
				break
			}
		}
	}
	return choices
}

// RNRLimit is how long a sender waits for a receive to be posted, if its peer has the same RNR timer.
func RNRLimit(s ib.QPSettings) opt.Value[time.Duration] {
	switch retries := s.RNRRetry; {
	case retries == opt.Of[uint8](ib.EndlessRNRRetry):
		return opt.Of(ib.Forever)
	case retries.OK && (retries.V == 0 || s.RNRTimer.OK):
		return opt.Of(time.Duration(retries.V) * s.RNRTimer.V.Duration())
	}
	return opt.Value[time.Duration]{}
}

// longDetection is beyond the patience of most things that wait for a failover.
const longDetection = 5 * time.Minute

// Warnings says which settings never give up. With no driver named, it also warns of what only Soft-RoCE does.
func Warnings(s ib.QPSettings, driverName string) (warnings []string) {
	switch d := driver.Named(driverName).Detection(s); {
	case driver.Named(driverName).OwnTimers != "":
		warnings = append(warnings, driver.Named(driverName).OwnTimers)
	case s.AckTimeout == opt.Of(ib.AckTimeout(0)):
		warnings = append(warnings, "an ACK timeout of 0 is infinite: a dead peer is never noticed")
	case d.V == ib.Forever:
		warnings = append(warnings, "Soft-RoCE (rxe) takes a retry count of 7 as infinite: a dead peer is never noticed")
	case d.V >= longDetection:
		warnings = append(warnings, fmt.Sprintf("a dead peer goes unnoticed for %s, which will look like a hang", text.Duration(d.V)))
	case driverName == "" && s.RetryCount == opt.Of[uint8](ib.MaxRetryCount):
		warnings = append(warnings, "a retry count of 7 is infinite on Soft-RoCE (rxe); adapters give up after 7 retries")
	}
	if RNRLimit(s).V == ib.Forever {
		warnings = append(warnings, "an RNR retry count of 7 is infinite: a live peer that posts no receive stalls the sender for ever")
	}
	return warnings
}
