package test

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"rdmascope/internal/lab/labtest"
	"rdmascope/internal/testneed"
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
	// The exporter picks its own port and prints it, because one that we found free could be taken in the meantime.
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.Command(program, append(args, "--web.listen-address=127.0.0.1:0")...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	address := regexp.MustCompile(`(127\.0\.0\.1:[1-9]\d*)\D`)
	printed := eventually(t, "address", func() (string, bool) {
		text, _ := os.ReadFile(log.Name())
		return string(text), address.Match(text)
	})
	e := hostExporter{"http://" + address.FindStringSubmatch(printed)[1] + "/metrics", cmd.Process.Pid}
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
	peer, dir := testneed.Program(t, "prometheus-node-exporter"), t.TempDir()
	path := filepath.Join("../../shared/samples/public", archive)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("needs the shared samples: %v", err)
	}
	if out, err := exec.Command("tar", "-xf", path, "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, out)
	}
	return startExporter(t, labtest.Binary(t), append([]string{"serve", "--from", dir}, args...)...),
		startExporter(t, peer, "--path.sysfs="+dir+"/sys", "--collector.disable-defaults", "--collector.infiniband", "--web.disable-exporter-metrics")
}
