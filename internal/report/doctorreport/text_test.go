package doctorreport

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"rdmascope/internal/doctor"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

func faultyFleet(hosts int) *doctor.Report {
	var snapshots []*snapshot.Snapshot
	for n := range hosts {
		s := snapshottest.Host()
		s.Host.Name, s.Host.BootID, s.Processes[0].Comm = fmt.Sprint("node", n), fmt.Sprint(n), fmt.Sprint("rank", n)
		s.Processes[0].Environment["NCCL_IB_GID_INDEX"] = "9"
		s.Sources = append(s.Sources, snapshot.Source{Name: snapshot.SourceCounters, Status: snapshot.Failed, Reason: fmt.Sprintf("/proc/%d is hidden", n)})
		snapshots = append(snapshots, s)
	}
	return doctor.Examine(snapshots, doctor.Options{})
}

func TestAThousandHostsFitAScreenAndLoseNothing(t *testing.T) {
	r := faultyFleet(1000)
	var brief, detailed, page, document strings.Builder
	for _, err := range []error{WriteText(&brief, r, false), WriteText(&detailed, r, true), WriteHTML(&page, r), WriteJSON(&document, r)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if lines := strings.Count(brief.String(), "\n"); lines > 50 || !strings.Contains(brief.String(), "[gid-index-empty] on 1000 hosts (node0, ") {
		t.Errorf("%d lines:\n%.5000s", lines, brief.String())
	}
	for name, whole := range map[string]string{"--details": detailed.String(), "the page": page.String(), "JSON": document.String()} {
		if !strings.Contains(whole, "rank999") || !strings.Contains(whole, "/proc/999 is hidden") || !strings.Contains(whole, "objects that grow") {
			t.Errorf("%s lacks the last host's process or gap, or a minor gap", name)
		}
	}
	var decoded struct{ Findings []struct{ Hosts []string } }
	if err := json.Unmarshal([]byte(document.String()), &decoded); err != nil || len(decoded.Findings[0].Hosts) != 1000 {
		t.Errorf("%v, or JSON lacks hosts", err)
	}
}

func TestMinorGapsNeedDetails(t *testing.T) {
	r := &doctor.Report{Hosts: []doctor.HostSummary{{Name: "a"}}, NotExamined: []doctor.Gap{{What: "growth", Why: "no history", Minor: true}}}
	for details, want := range map[bool]string{
		false: "a: 0 devices, 0 ports\n\nNothing wrong was found.\n",
		true:  "a: 0 devices, 0 ports\n\nNothing wrong was found.\n\nNot examined:\n  growth: no history\n",
	} {
		var got strings.Builder
		if err := WriteText(&got, r, details); err != nil || got.String() != want {
			t.Errorf("with details %t: %v\n%s", details, err, got.String())
		}
	}
}
