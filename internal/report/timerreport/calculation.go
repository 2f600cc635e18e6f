// Package timerreport renders QPs' timers: calculations, a host's connections, and QPs as they were set up.
package timerreport

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"rdmascope/internal/consumer"
	"rdmascope/internal/driver"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/text"
	"rdmascope/internal/timers"
)

// Limit is a time in JSON: seconds, or infinite. Both are absent if it is not known.
type Limit struct {
	Seconds  opt.Value[float64] `json:"seconds,omitzero"`
	Infinite bool               `json:"infinite,omitempty"`
}

func limitOf(d opt.Value[time.Duration]) Limit {
	if d.V == ib.Forever {
		return Limit{Infinite: true}
	}
	return Limit{Seconds: opt.Value[float64]{V: d.V.Seconds(), OK: d.OK}}
}

func limitText(d opt.Value[time.Duration]) string {
	switch {
	case !d.OK:
		return "unknown"
	case d.V == ib.Forever:
		return "never"
	}
	return text.Duration(d.V)
}

func numberText[T ~uint8 | ~uint16 | ~uint32](v opt.Value[T]) string {
	if !v.OK {
		return "?"
	}
	return fmt.Sprint(uint32(v.V))
}

// Calculation is the nominal times of some settings.
type Calculation struct {
	Library string `json:"library,omitempty"`
	ib.QPSettings
	Detection Limit    `json:"detection,omitzero"`
	RNRLimit  Limit    `json:"rnr_limit,omitzero"`
	Origins   []string `json:"origins,omitempty"`
	Warnings  []string `json:"warnings"`

	driverName string
}

// Calculate works out settings, for a driver that may be unknown.
func Calculate(s ib.QPSettings, driverName string) Calculation {
	return Calculation{
		QPSettings: s, Detection: limitOf(driver.Named(driverName).Detection(s)), RNRLimit: limitOf(timers.RNRLimit(s)),
		Warnings: append([]string{}, timers.Warnings(s, driverName)...), driverName: driverName,
	}
}

// calculateLibrary is Calculate with the origins of the settings.
func calculateLibrary(l consumer.Timers, driverName string) Calculation {
	c := Calculate(l.Settings(), driverName)
	c.Library, c.Origins, c.Warnings = l.Name, l.Origins, append(c.Warnings, l.Problems...)
	return c
}

// Write prints the calculation.
func (c Calculation) Write(w io.Writer) error {
	style, out, table := text.StyleFor(w), bufio.NewWriter(w), text.Table{}
	if c.Library != "" {
		fmt.Fprintln(out, style.Paint(text.Bold, c.Library))
		table.Indent = "  "
	}
	if wait, finite := c.AckTimeout.V.Duration(); finite {
		table.Add("ACK timeout", numberText(c.AckTimeout), text.Duration(wait)+" for each try")
	} else if c.AckTimeout.OK {
		table.Add("ACK timeout", "0", "infinite")
	}
	if c.RetryCount.OK {
		table.Add("retry count", numberText(c.RetryCount), text.Count(int(c.RetryCount.V)+1, "send")+" in all")
	}
	if c.AckTimeout.OK || c.RetryCount.OK {
		table.Add("dead peer noticed", limitText(driver.Named(c.driverName).Detection(c.QPSettings)), "nominal, and only while a send is outstanding")
	}
	if c.RNRTimer.OK {
		table.Add("RNR timer", numberText(c.RNRTimer), text.Duration(c.RNRTimer.V.Duration())+" between tries; the receiver's setting counts")
	}
	if c.RNRRetry.OK {
		table.Add("RNR retry count", numberText(c.RNRRetry))
		table.Add("unready peer given up", limitText(timers.RNRLimit(c.QPSettings)), "nominal, while the peer has no receive posted")
	}
	if err := table.Write(out, style); err != nil {
		return err
	}
	for _, origin := range c.Origins {
		fmt.Fprintf(out, "%s%s %s\n", table.Indent, style.Paint(text.Dim, "from:"), text.Printable(origin))
	}
	for _, warning := range c.Warnings {
		fmt.Fprintf(out, "%s%s %s\n", table.Indent, style.Paint(text.Yellow, "warning:"), text.Printable(warning))
	}
	return out.Flush()
}

// Target is the settings that meet a bound.
type Target struct {
	Seconds float64  `json:"seconds"`
	Choices []choice `json:"choices"`

	bound   time.Duration
	choices []timers.Choice
}

type choice struct {
	AckTimeout ib.AckTimeout `json:"ack_timeout"`
	RetryCount uint8         `json:"retry_count"`
	Seconds    float64       `json:"seconds"`
}

// TargetOf takes at least one choice.
func TargetOf(bound time.Duration, choices []timers.Choice) *Target {
	t := &Target{Seconds: bound.Seconds(), bound: bound, choices: choices}
	for _, c := range choices {
		t.Choices = append(t.Choices, choice{c.AckTimeout, c.RetryCount, c.Detection.Seconds()})
	}
	return t
}

// Write prints the choices, and how to set the one with the most retries that is finite on every driver.
func (t *Target) Write(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "These notice a dead peer within %s, nominally. More retries ride out more packet loss.\n", text.Duration(t.bound))
	table := text.Table{Header: []string{"ACK-TIMEOUT", "RETRY-COUNT", "EACH-TRY", "NOTICED", ""}, Indent: "  ", RightAligned: map[int]bool{0: true, 1: true, 2: true, 3: true}}
	for _, c := range t.choices {
		wait, _ := c.AckTimeout.Duration()
		remark := ""
		if driver.Named(driver.RXE).RetriesForever(c.RetryCount) {
			remark = "never on Soft-RoCE (rxe)"
		}
		table.Add(fmt.Sprint(c.AckTimeout), fmt.Sprint(c.RetryCount), text.Duration(wait), text.Duration(c.Detection), remark)
	}
	if err := table.Write(out, text.StyleFor(w)); err != nil {
		return err
	}
	best := t.choices[0]
	if len(t.choices) > 1 && best.RetryCount == ib.MaxRetryCount {
		best = t.choices[1]
	}
	for _, c := range consumer.All() {
		if c.TimerVariables != nil {
			fmt.Fprintf(out, "%-8s %s\n", c.Name+":", strings.Join(c.TimerVariables(best.AckTimeout, best.RetryCount), " "))
		}
	}
	fmt.Fprintf(out, "rdma_cm: RDMA_OPTION_ID_ACK_TIMEOUT %d, retry_count %d\n", best.AckTimeout, best.RetryCount)
	return out.Flush()
}
