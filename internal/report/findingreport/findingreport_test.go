package findingreport

import (
	"encoding/json"
	"strings"
	"testing"

	"rdmascope/internal/finding"
)

func sample() []*finding.Finding {
	cause := &finding.Finding{ID: finding.PortDown, Severity: finding.Error, Summary: "A \x1b[2J is down.", Hosts: []string{"a", "b", "c"}, Fix: finding.Fix{Advice: "Up."}}
	for _, host := range cause.Hosts {
		fix := cause.Fix.Run("up %s", host)
		cause.PerHost = append(cause.PerHost, finding.Instance{Host: host, Summary: cause.Summary, Evidence: []string{"seen on " + host}, Fix: fix})
	}
	return []*finding.Finding{cause, {ID: finding.NoAnswer, Summary: "No answer.", Cause: cause}}
}

func TestText(t *testing.T) {
	const want = `
error [port-down] on a, b, c: A \x1b[2J is down.
  on a:
    seen on a
    fix: Up.
      $ up a
  on the other hosts: see --details
  so info [no-answer]: No answer.
`
	var brief, detailed strings.Builder
	if err := WriteText(&brief, sample(), Options{}); err != nil || brief.String() != want {
		t.Errorf("%v:%s", err, brief.String())
	}
	if err := WriteText(&detailed, sample(), Options{Details: true}); err != nil || !strings.Contains(detailed.String(), "$ up c") {
		t.Errorf("%v:%s", err, detailed.String())
	}
}

func TestJSON(t *testing.T) {
	const want = `{"id":"no-answer","rule":17,"severity":"info","summary":"No answer.","evidence":[],"fix":"","subjects":[],"caused_by":"port-down","cause":0}`
	if got, err := json.Marshal(JSON(sample())[1]); err != nil || string(got) != want {
		t.Errorf("%v: %s", err, got)
	}
	if got, err := json.Marshal(JSON(nil)); err != nil || string(got) != "[]" {
		t.Errorf("%v: %s", err, got)
	}
}
