package exporter

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v2"

	"rdmascope/internal/driver"
	"rdmascope/internal/finding"
	"rdmascope/internal/linux/pseudofs/pseudofstest"
	"rdmascope/internal/testneed"
)

const deploy = "../../deploy/"

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// wantKnownNames checks each metric that text names, and the labels that it selects by.
func wantKnownNames(t *testing.T, page, text string) {
	t.Helper()
	label := regexp.MustCompile(`(\w+)(?:=|=~|!~|!=)"`)
	for _, use := range regexp.MustCompile(`(rdmascope_\w+)(\{[^}]*\})?`).FindAllStringSubmatch(text, -1) {
		series := regexp.MustCompile(`(?m)^` + use[1] + `[{ ].*`).FindString(page)
		if series == "" {
			t.Errorf("there is no metric %s", use[1])
		}
		for _, name := range label.FindAllStringSubmatch(use[2], -1) {
			if name[1] != "instance" && !strings.Contains(series, name[1]+`="`) {
				t.Errorf("%s has no label %s", use[1], name[1])
			}
		}
	}
}

func TestAlerts(t *testing.T) {
	alerts, cases := readText(t, deploy+"prometheus/alerts.yml"), readText(t, deploy+"prometheus/alerts_test.yml")
	wantKnownNames(t, fullPage(t), alerts)
	for _, id := range regexp.MustCompile(`id="(.*?)"`).FindAllStringSubmatch(alerts, -1) {
		if !finding.Knows(id[1]) {
			t.Errorf("there is no finding %s", id[1])
		}
	}
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(alerts, -1) {
		if !strings.Contains(cases, alert[1]+" fires") || !strings.Contains(cases, alert[1]+" is quiet") {
			t.Errorf("%s lacks a test", alert[1])
		}
	}
	promtool(t, "", "test", "rules", deploy+"prometheus/alerts_test.yml")
}

func TestDashboard(t *testing.T) {
	text, page := readText(t, deploy+"grafana/dashboard.json"), fullPage(t)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(text), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatal(err)
	}
	wantKnownNames(t, page, strings.ReplaceAll(text, `\"`, `"`))
	if !strings.Contains(text, driver.ErrorWords) {
		t.Error("the dashboard and top disagree on what an error is")
	}
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel%d:query%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	promtool(t, "", "check", "rules", pseudofstest.Tree(t, map[string]string{"rules.yml": rules})+"/rules.yml")
}

func TestEveryMetricIsDocumented(t *testing.T) {
	page, docs := fullPage(t), readText(t, "../../docs/metrics.md")
	for _, f := range regexp.MustCompile(`(?m)^# HELP (\w+) (.*)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(docs, "| `"+f[1]+"` |") {
			t.Errorf("docs/metrics.md lacks %s: %s", f[1], f[2])
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(rdmascope_\\w+)` \\|").FindAllStringSubmatch(docs, -1) {
		if !strings.Contains(page, "# TYPE "+row[1]+" ") {
			t.Errorf("there is no metric %s", row[1])
		}
	}
}

func TestUnitIsValidAndHardened(t *testing.T) {
	testneed.Program(t, "systemd-analyze")
	// The program need not be installed.
	read := func(name string) string {
		return strings.ReplaceAll(readText(t, deploy+"systemd/"+name), "ExecStart=rdmascope", "ExecStart=true")
	}
	unit := pseudofstest.Tree(t, map[string]string{"rdmascope.service": read("rdmascope.service"), "rdmascope.service.d/trace.conf": read("trace.conf")}) + "/rdmascope.service"
	if out, err := exec.Command("systemd-analyze", "verify", "--man=no", unit).CombinedOutput(); err != nil || strings.Contains(string(out), "rdmascope") {
		t.Errorf("%v\n%s", err, out)
	}
	shipped, _ := filepath.Abs(deploy + "systemd/rdmascope.service")
	if out, err := exec.Command("systemd-analyze", "security", "--offline=true", "--threshold=30", shipped).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestDaemonSetSeesTheHost(t *testing.T) {
	var set struct {
		Spec struct {
			Template struct {
				Spec struct {
					HostNetwork bool `yaml:"hostNetwork"`
					HostPID     bool `yaml:"hostPID"`
					Containers  []struct{ Args []string }
				}
			}
		}
	}
	err := yaml.Unmarshal([]byte(readText(t, deploy+"kubernetes/daemonset.yaml")), &set)
	if pod := set.Spec.Template.Spec; err != nil || !pod.HostNetwork || !pod.HostPID || !slices.Contains(pod.Containers[0].Args, "serve") {
		t.Errorf("%+v: %v", pod, err)
	}
}

func TestSlurmHealthCheckDrainsOnlyForAnError(t *testing.T) {
	for _, c := range []struct {
		status, reason string
		drains         bool
	}{{"0", "none", false}, {"1", "none", true}, {"2", "none", false}, {"1", "maintenance", false}} {
		dir := t.TempDir()
		for name, script := range map[string]string{"rdmascope": "exit " + c.status, "sinfo": "echo " + c.reason, "scontrol": `echo "$@"`, "logger": "cat >/dev/null"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		check := exec.Command(deploy + "slurm/health-check")
		check.Env = []string{"PATH=" + dir, "SLURMD_NODENAME=gpu7"}
		if out, err := check.CombinedOutput(); err != nil || strings.Contains(string(out), "NodeName=gpu7 State=DRAIN") != c.drains {
			t.Errorf("%+v: %v\n%s", c, err, out)
		}
	}
}
