package nldev

import (
	"encoding/binary"
	"fmt"
	"testing"
)

func TestEventsAreProbedFor(t *testing.T) {
	older := attrs(nil).add(attrSysNetnsMode, []byte{1})
	if sendsEvents(older) || !sendsEvents(older.add(attrSysMonitorMode, []byte{1})) {
		t.Error("the monitor mode was misread")
	}
}

func TestMaximaAreOnlyThoseThatTheKernelGives(t *testing.T) {
	const summaryEntry = 16
	entry := func(name string) attrs {
		return attrs(nil).text(attrResSummaryEntryName, name).add(attrResSummaryEntryCurr, binary.NativeEndian.AppendUint64(nil, 2))
	}
	limited := entry("qp").add(attrResSummaryEntryMax, binary.NativeEndian.AppendUint64(nil, 1024))
	newer := attrs(nil).add(attrResSummary, attrs(nil).add(summaryEntry, limited).add(summaryEntry, entry("cm_id")))
	for want, payload := range map[string][]byte{"map[qp:1024]": newer, "map[]": captured(t, "counts")} {
		if got, err := decodeSummary(payload, attrResSummaryEntryMax); err != nil || fmt.Sprint(got) != want {
			t.Errorf("got %v and %v, want %s", got, err, want)
		}
	}
}
