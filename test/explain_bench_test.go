package test

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/lab/labtest"
	"rdmascope/internal/testneed"
)

// fastestRun gives the best of three runs, with its peak memory in MiB. The output goes nowhere.
func fastestRun(b *testing.B, program string, args ...string) (best time.Duration, memory float64) {
	peak := filepath.Join(b.TempDir(), "peak")
	for range 3 {
		// A child of ours would be charged with our own peak.
		cmd, start := exec.Command("time", append([]string{"-f", "%M", "-o", peak, program}, args...)...), time.Now()
		if err := cmd.Run(); err != nil {
			b.Fatal(program, err)
		}
		if took := time.Since(start); best == 0 || took < best {
			best = took
		}
		text, _ := os.ReadFile(peak)
		kibibytes, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
		if err != nil {
			b.Fatal(err)
		}
		memory = max(memory, kibibytes/1024)
	}
	return best, memory
}

func BenchmarkExplainStorm(b *testing.B) {
	storm, traceCmd, binary := eventtest.Shared(b, "recorded/storm.dat"), testneed.Program(b, "trace-cmd"), labtest.Binary(b)
	text, err := os.Create(filepath.Join(b.TempDir(), "storm.txt"))
	if err != nil {
		b.Fatal(err)
	}
	defer text.Close()
	report := exec.Command(traceCmd, "report", "-i", storm)
	if report.Stdout = text; report.Run() != nil {
		b.Fatal("trace-cmd report failed")
	}
	tenfold := repeatLater(b, text.Name(), 10)
	for b.Loop() {
		peer, _ := fastestRun(b, traceCmd, "report", "-i", storm)
		fromDat, memory := fastestRun(b, binary, "explain", storm)
		fromText, textMemory := fastestRun(b, binary, "explain", text.Name())
		start := time.Now()
		if result := inSamples(b, "", "explain", tenfold); !strings.Contains(result.Stdout, "100000 connections: 100000 established") {
			b.Fatal(result)
		}
		b.ReportMetric(float64(time.Since(start))/float64(fromText), "x-time-at-10x-size")
		b.ReportMetric(float64(peer)/float64(fromDat), "x-faster-dat")
		b.ReportMetric(float64(peer)/float64(fromText), "x-faster-text")
		b.ReportMetric(max(memory, textMemory), "peak-MiB")
	}
}

// repeatLater writes the text of a report several times over, each time 100 s later.
func repeatLater(b *testing.B, path string, times int) string {
	repeated, err := os.Create(path + ".repeated")
	if err != nil {
		b.Fatal(err)
	}
	defer repeated.Close()
	out := bufio.NewWriter(repeated)
	for round := range times {
		text, err := os.Open(path)
		if err != nil {
			b.Fatal(err)
		}
		for lines := bufio.NewScanner(text); lines.Scan(); {
			task, rest, _ := bytes.Cut(lines.Bytes(), []byte("] "))
			whole, rest, _ := bytes.Cut(bytes.TrimSpace(rest), []byte("."))
			seconds, _ := strconv.Atoi(string(whole))
			fmt.Fprintf(out, "%s] %d.%s\n", task, seconds+100*round, rest)
		}
		text.Close()
	}
	if err := out.Flush(); err != nil {
		b.Fatal(err)
	}
	return repeated.Name()
}

func BenchmarkTraceStorm(b *testing.B) {
	g := labtest.Guest(b, labtest.Linux612)
	for b.Loop() {
		result := g.Run(b, `rdmascope trace -q -o storm.dat -- sh -c '`+scriptTools+`
			start storm rdmascope ping --listen -q -p 7406 --exit-after 10000; ready storm
			rdmascope ping -q -p 7406 -P 50 --repeat 200 -s 64 192.0.2.1; wait' >/dev/null`)
		var events, lost int
		_, totals, _ := strings.Cut(result.Stderr, "10000 connections: 10000 established (")
		if _, err := fmt.Sscanf(totals, "%d events recorded, %d lost", &events, &lost); err != nil {
			b.Fatal(result)
		}
		b.ReportMetric(float64(events), "events")
		b.ReportMetric(float64(lost), "events-lost")
		b.ReportMetric(float64(len(explained(b, filepath.Join(g.Dir, "storm.dat")))), "connections-in-file")
	}
}
