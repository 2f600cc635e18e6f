package doctor

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"rdmascope/internal/snapshot"
)

// Expectation is the ports that a site says each of its hosts has.
type Expectation []ExpectedPorts

// ExpectedPorts is one entry of an Expectation: ports by name, or a number of ports with any names.
type ExpectedPorts struct {
	// Device is a name, in which * stands for any text. It is empty if Count is set.
	Device string
	// Port is 0 for every port of the device.
	Port  uint32
	Count int
	// Gigabits is the lowest rate in Gb/s, or 0 for any.
	Gigabits float64
}

// maxExpected bounds the entries of an expectation, once its ranges are written out.
const maxExpected = 4096

const expectationForms = "write ports as mlx5_0/1, mlx5_[0-7]/1=400 or 8x400, with rates in Gb/s"

type expectationSyntax struct{ entry, count, named *regexp.Regexp }

var syntax = sync.OnceValue(func() expectationSyntax {
	const rate = `(\d{1,5}(?:\.\d{1,3})?) *(?i:G|Gb|Gbps|Gb/s|Gb/sec)?`
	return expectationSyntax{
		// Commas part entries, except within brackets.
		entry: regexp.MustCompile(`(?:\[[^\]]*\]|[^,])+`),
		count: regexp.MustCompile(`^(\d{1,4}) *[xX] *` + rate + `$`),
		named: regexp.MustCompile(`^([A-Za-z*][\w.*-]*)(?:\[([^\]]*)\]([\w.*-]*))?(?:[/:](\d{1,3}))?(?: *= *` + rate + `)?$`),
	}
})

// ParseExpectation reads entries that are parted by commas or lines. A # starts a comment.
func ParseExpectation(text string) (Expectation, error) {
	var all Expectation
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		line, _, _ = strings.Cut(line, "#")
		for _, entry := range syntax().entry.FindAllString(strings.Join(strings.Fields(line), " "), -1) {
			ports, err := parseExpected(strings.TrimSpace(entry))
			all = append(all, ports...)
			if err == nil && len(all) > maxExpected {
				err = fmt.Errorf("that makes more than %d ports", maxExpected)
			}
			if err != nil && len(lines) > 1 {
				return nil, fmt.Errorf("line %d: %.60q: %w", i+1, entry, err)
			} else if err != nil {
				return nil, fmt.Errorf("%.60q: %w", entry, err)
			}
		}
	}
	if len(all) == 0 {
		return nil, errors.New("it states no port: " + expectationForms)
	}
	return all, nil
}

func parseExpected(entry string) (Expectation, error) {
	if entry == "" {
		return nil, nil
	}
	// The patterns admit only numbers that can be parsed, and an absent one gives 0.
	if m := syntax().count.FindStringSubmatch(entry); m != nil {
		count, _ := strconv.Atoi(m[1])
		gigabits, _ := strconv.ParseFloat(m[2], 64)
		if count == 0 {
			return nil, errors.New("the number of ports must be at least 1")
		}
		return Expectation{{Count: count, Gigabits: gigabits}}, checkGigabits(gigabits)
	}
	// A bare word is refused, because a mistyped file name would otherwise be reported as a missing device.
	m := syntax().named.FindStringSubmatch(entry)
	if m == nil || m[4]+m[5] == "" && !strings.ContainsAny(entry, "[*") {
		return nil, errors.New(expectationForms)
	}
	port, _ := strconv.ParseUint(m[4], 10, 32)
	gigabits, _ := strconv.ParseFloat(m[5], 64)
	if m[4] != "" && port == 0 {
		return nil, errors.New("ports are numbered from 1")
	}
	numbers, err := []string{""}, checkGigabits(gigabits)
	if err == nil && strings.Contains(entry, "[") {
		numbers, err = expandRanges(m[2])
	}
	return each(numbers, func(number string) ExpectedPorts {
		return ExpectedPorts{Device: m[1] + number + m[3], Port: uint32(port), Gigabits: gigabits}
	}), err
}

// checkGigabits refuses a rate in Mb/s, as ethtool gives it, which no port would reach.
func checkGigabits(gigabits float64) error {
	if gigabits >= 10_000 {
		return fmt.Errorf("rates are in Gb/s: for %g Mb/s write %g", gigabits, gigabits/1000)
	}
	return nil
}

// expandRanges writes out a list such as "0-3,6".
func expandRanges(list string) (numbers []string, err error) {
	for item := range strings.SplitSeq(strings.ReplaceAll(list, " ", ""), ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, errors.New("brackets hold numbers and rising ranges, as in [0-3,6]")
		}
		for n := first; n <= last && len(numbers) <= maxExpected; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers, nil
}

// ExpectationOf takes the working ports of a good host, with their rates. It leaves out those that are idle, and
// virtual functions, which come and go with jobs.
func ExpectationOf(s *snapshot.Snapshot) (Expectation, error) {
	ports := filter(newExam([]*snapshot.Snapshot{s}, Options{}).hosts[0].ports, func(p *port) bool {
		return (p.usable() || p.standby()) && !p.idle()
	})
	if physical := filter(ports, func(p *port) bool { return !p.virtual() }); len(physical) > 0 {
		ports = physical
	}
	if len(ports) == 0 {
		return nil, errors.New("that host has no working port")
	}
	return each(ports, func(p *port) ExpectedPorts {
		return ExpectedPorts{Device: p.device.Name, Port: p.Number, Gigabits: p.rate() / 1e9}
	}), nil
}

// String gives the entry as ParseExpectation reads it.
func (e ExpectedPorts) String() string {
	if e.Count > 0 {
		return fmt.Sprintf("%dx%g", e.Count, e.Gigabits)
	}
	if e.Gigabits == 0 && e.Port != 0 {
		return e.name()
	}
	return fmt.Sprintf("%s=%g", e.name(), e.Gigabits)
}

func (e ExpectedPorts) name() string {
	if e.Port == 0 {
		return e.Device
	}
	return fmt.Sprintf("%s/%d", e.Device, e.Port)
}
