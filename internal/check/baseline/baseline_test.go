package baseline

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"rdmascope/internal/check"
	"rdmascope/internal/opt"
	"rdmascope/internal/property"
	"rdmascope/internal/snapshot"
)

func write(t rapid.TB, dir string, files map[string][]byte, change func(string) string) {
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(change(string(content))), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFormat1Opens(t *testing.T) {
	b, err := Load("testdata/format-1")
	if err != nil || len(b.Events) != 81 || len(b.Counters) != 1 || b.Counters[0].Port != "rxe0/1" || len(b.Counters[0].Counters) != 44 {
		t.Errorf("got %+v, %v", b, err)
	}
}

func TestWhatIsSavedLoadsHoweverItWasCopied(t *testing.T) {
	dir := t.TempDir()
	changes := []func(string) string{
		func(s string) string { return s },
		func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", " \r\n\r\n") },
		func(s string) string { return strings.TrimSpace(strings.ReplaceAll(s, "\n", "\r")) },
		func(s string) string {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return wide
		},
	}
	property.Check(t, func(t *rapid.T) {
		saved := &Baseline{Events: rapid.SliceOfN(rapid.StringMatching(`[a-z_]+:[a-z_0-9]+`), 1, 5).Draw(t, "events")}
		for n := range rapid.IntRange(1, 3).Draw(t, "ports") {
			device := rapid.StringMatching(`[a-z][a-z0-9_.]*`).Draw(t, "device")
			layout := rapid.SampledFrom([]string{"", "/counters", "/hw_counters"}).Draw(t, "layout")
			saved.Counters = append(saved.Counters, check.PortCounters{
				Port: fmt.Sprintf("%s/%d", device, n+1), Root: fmt.Sprintf("/sys/class/infiniband/%s/ports/%d%s", device, n+1, layout),
				Counters: snapshot.Counters{{Group: snapshot.CMTxMsgs, Name: "req", Value: opt.Of(rapid.Uint64().Draw(t, "value"))}},
			})
		}
		write(t, dir, saved.Files(), changes[rapid.IntRange(0, len(changes)-1).Draw(t, "change")])
		if loaded, err := Load(dir); err != nil || !reflect.DeepEqual(loaded, saved) {
			t.Fatalf("got %+v, %v; want %+v", loaded, err, saved)
		}
	})
}

func TestBadFilesAreNamed(t *testing.T) {
	for name, c := range map[string]struct{ content, says string }{
		envFile:      {"format=2\n", "use a newer one"},
		eventsFile:   {"ib_cma:a\nsome prose\n", `trace_events.list: line 2, "some prose"`},
		countersFile: {"cm_tx_msgs.req=1\n", "after a counter_root line"},
	} {
		dir, files := t.TempDir(), (&Baseline{}).Files()
		files[name] = []byte(c.content)
		write(t, dir, files, func(s string) string { return s })
		if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTailKeepsRDMALinesOfTheLast400(t *testing.T) {
	log := make([]snapshot.LogRecord, 401)
	for i, text := range []string{"rxe0: too old", "InfiniBand mlx5_0: up", "efa 0000:00:06.0: setup", "smpboot: 2 processors", "bnxt_en: RoCE on"} {
		log[i].Text = text
	}
	tail := string((&Baseline{Log: log, Drivers: []string{"efa", ""}}).Files()[logFile])
	if want := "[    0.000000] InfiniBand mlx5_0: up\n[    0.000000] efa 0000:00:06.0: setup\n[    0.000000] bnxt_en: RoCE on\n"; tail != want {
		t.Errorf("got\n%s", tail)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("counter_root=/sys/class/infiniband/rxe0/ports/1\ncm_tx_msgs.req=4\n")
	f.Add("ib_cma:icm_send_req\n")
	f.Fuzz(func(t *testing.T, text string) {
		var b Baseline
		_, _ = eachLine(text, b.addEvent), eachLine(text, b.addCounter)
		if gone := b.lacksEvents(&b); len(gone) > 0 {
			t.Fatalf("it differs from itself by %v", gone)
		}
	})
}
