// Package madreport renders management transactions.
package madreport

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"rdmascope/internal/event"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline/mad"
)

// These limit the transactions, and the totals of each kind, that are listed without --all.
const (
	mostTransactions = 40
	mostTotals       = 12
)

// WriteTransactions lists transactions in order. If there are too many, failures are listed in preference.
func WriteTransactions(w io.Writer, transactions []*mad.Transaction, all bool) error {
	shown := transactions
	if !all && len(shown) > mostTransactions {
		shown = choose(transactions)
	}
	table := text.Table{
		Header:       []string{"START", "PORT", "DIR", "FROM", "PEER", "CLASS", "METHOD", "ATTRIBUTE", "TID", "RETRIES", "LATENCY", "OUTCOME"},
		RightAligned: map[int]bool{0: true, 9: true, 10: true},
	}
	for _, t := range shown {
		table.Add(event.Clock(t.Start), portText(t), t.Direction.String(), cmp.Or(t.Requester, t.Task.String()), cmp.Or(t.Peer, "?"),
			t.Class.String(), t.Class.MethodName(t.Method), t.Class.AttributeName(t.Attribute), tidText(t), strconv.Itoa(t.Retries),
			latencyText(t), outcomeText(t))
	}
	if len(shown) == 0 {
		return nil
	}
	if err := table.Write(w, text.StyleFor(w)); err != nil {
		return err
	}
	if hidden := len(transactions) - len(shown); hidden > 0 {
		_, err := fmt.Fprintf(w, "and %d more; --all lists them\n", hidden)
		return err
	}
	return nil
}

func choose(transactions []*mad.Transaction) []*mad.Transaction {
	chosen := map[*mad.Transaction]bool{}
	for _, failed := range []bool{true, false} {
		for _, t := range transactions {
			if t.Failed() == failed && len(chosen) < mostTransactions {
				chosen[t] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(transactions), func(t *mad.Transaction) bool { return !chosen[t] })
}

// Line is one transaction as a live trace prints it.
func Line(style text.Style, t *mad.Transaction) string {
	colour := text.Plain
	if t.Failed() {
		colour = text.Red
	}
	who := fmt.Sprintf("%s -> %s", t.Task, cmp.Or(t.Peer, "?"))
	if t.Direction == mad.Incoming {
		who = "from " + cmp.Or(t.Peer, "?")
	}
	return fmt.Sprintf("%12s  %s  %s  %s %s %s  tid %s  retries %d  %s  %s\n", event.Clock(t.Start), portText(t), text.Printable(who), t.Class,
		t.Class.MethodName(t.Method), t.Class.AttributeName(t.Attribute), tidText(t), t.Retries, latencyText(t), style.Paint(colour, outcomeText(t)))
}

func tidText(t *mad.Transaction) string { return "0x" + strconv.FormatUint(t.TID, 16) }

func portText(t *mad.Transaction) string {
	if !t.Port.OK {
		return "-"
	}
	return fmt.Sprintf("%d:%d", t.DeviceIndex.V, t.Port.V)
}

func latencyText(t *mad.Transaction) string {
	if !t.Latency.OK {
		return "-"
	}
	return text.Duration(t.Latency.V)
}

func outcomeText(t *mad.Transaction) string {
	text := t.Outcome.String()
	switch {
	case t.Outcome == mad.TimedOut && t.Replies == 1:
		text += " despite a reply"
	case t.Outcome == mad.TimedOut && t.Replies > 1:
		text += fmt.Sprintf(" despite %d replies", t.Replies)
	case t.Outcome == mad.Answered:
		text += " by " + t.Reply
	}
	if t.Class.ErrorBits(t.Status.V) != 0 {
		text += fmt.Sprintf(": status 0x%04x, %s", t.Status.V, t.Class.StatusMeaning(t.Status.V))
	}
	return text
}

// WriteTotals prints a table for each grouping.
func WriteTotals(w io.Writer, totals *mad.Totals, all bool) error {
	style, out := text.StyleFor(w), bufio.NewWriter(w)
	for grouping := range mad.Groupings {
		rows := totals.By(grouping)
		if len(rows) == 0 {
			fmt.Fprintln(out, "0 transactions")
			break
		}
		table := text.Table{
			Header:       []string{"BY " + [...]string{"CLASS", "ATTRIBUTE", "PEER", "PROCESS"}[grouping], "REQUESTS", "RETRIES", "TIMEOUTS", "NO REPLY", "ERRORS", "P50", "P99", "MAX"},
			RightAligned: map[int]bool{1: true, 2: true, 3: true, 4: true, 5: true, 6: true, 7: true, 8: true},
		}
		hidden := 0
		for i, t := range rows {
			// Keep a peer that does not answer, however few requests it got.
			if !all && i >= mostTotals && t.Silent+t.Timeouts == 0 {
				hidden++
				continue
			}
			table.Add(totalCells(t)...)
		}
		out.WriteByte('\n')
		if err := table.Write(out, style); err != nil {
			return err
		}
		if hidden > 0 {
			fmt.Fprintf(out, "and %d more; --all lists them\n", hidden)
		}
	}
	return out.Flush()
}

func totalCells(t *mad.Total) []string {
	cells := []string{t.Name}
	for _, n := range []int{t.Requests, t.Retries, t.Timeouts, t.Silent, t.Errors} {
		cells = append(cells, strconv.Itoa(n))
	}
	s := t.Latency()
	if s.Count == 0 {
		return append(cells, "-", "-", "-")
	}
	return append(cells, text.Duration(s.P50), text.Duration(s.P99), text.Duration(s.Max))
}
