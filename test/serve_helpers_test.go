package test

import (
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"rdmascope/internal/lab/labtest"
)

const scrapeInGuest = "curl -sSf http://127.0.0.1:17471/metrics"

// eventually waits for something that another process brings about.
func eventually(t testing.TB, what string, look func() (text string, done bool)) string {
	t.Helper()
	const patience = 2 * time.Minute
	for started, pause := time.Now(), 20*time.Millisecond; ; pause = min(2*pause, time.Second) {
		text, done := look()
		if done {
			if waited := time.Since(started); waited > time.Second {
				t.Logf("waited %v for %s", waited.Round(time.Second), what)
			}
			return text
		}
		if time.Since(started) > patience {
			t.Fatalf("no %s in:\n%s", what, text)
		}
		time.Sleep(pause)
	}
}

// awaitInGuest runs a script until it prints all of parts.
func awaitInGuest(t testing.TB, g *labtest.Machine, script string, parts ...string) string {
	t.Helper()
	return eventually(t, strings.Join(parts, " and "), func() (string, bool) {
		result := g.Run(t, script)
		return result.Stdout + result.Stderr, containsAll(result.Stdout, parts)
	})
}

func containsAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

// seriesOf maps each series of a page whose name and labels start with prefix to its value.
func seriesOf(page, prefix string) map[string]float64 {
	series := map[string]float64{}
	for line := range strings.Lines(page) {
		if at := strings.LastIndex(line, " "); at > 0 && strings.HasPrefix(line, prefix) {
			series[line[:at]], _ = strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
		}
	}
	return series
}

func sumOf(page, prefix string) (sum float64) {
	for _, value := range seriesOf(page, prefix) {
		sum += value
	}
	return sum
}

func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func fetch(url string) (string, bool) {
	response, err := http.Get(url)
	if err != nil {
		return err.Error(), false
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err == nil && response.StatusCode == http.StatusOK
}

// hostExporter is an exporter that runs on the host until the test ends.
type hostExporter struct {
	url string
	pid int
}

func startExporter(t testing.TB, program string, args ...string) hostExporter {
	t.Helper()
	address := freeAddress(t)
	cmd := exec.Command(program, append(args, "--web.listen-address="+address)...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	e := hostExporter{"http://" + address + "/metrics", cmd.Process.Pid}
	e.scrape(t)
	return e
}

func (e hostExporter) scrape(t testing.TB) string {
	t.Helper()
	return eventually(t, "answer", func() (string, bool) { return fetch(e.url) })
}

// bothExporters runs ours and node_exporter's infiniband collector on one of the public sysfs trees.
func bothExporters(t testing.TB, archive string, args ...string) (ours, theirs hostExporter) {
	t.Helper()
	peer, dir := peerProgram(t, "prometheus-node-exporter"), t.TempDir()
	if out, err := exec.Command("tar", "-xf", filepath.Join("../../shared/samples/public", archive), "-C", dir).CombinedOutput(); err != nil {
		t.Skipf("needs the shared samples: %s", out)
	}
	return startExporter(t, labtest.Binary(t), append([]string{"serve", "--from", dir}, args...)...),
		startExporter(t, peer, "--path.sysfs="+dir+"/sys", "--collector.disable-defaults", "--collector.infiniband", "--web.disable-exporter-metrics")
}
