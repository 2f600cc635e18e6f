package tracedat

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zlib"
	"pgregory.net/rapid"

	"rdmascope/internal/event"
	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/property"
)

var samples = []string{"recordings/mixed-6.12.v6.dat", "recordings/mixed-6.12.v7-zstd.dat"}

func read(data []byte) (lines []string, result Result, err error) {
	result, err = Read(bytes.NewReader(data), int64(len(data)), eventtest.Lines(&lines))
	return lines, result, err
}

// The version 7 sample is trace-cmd's conversion of ours.
func TestVersionsAgree(t *testing.T) {
	var first []string
	for i, name := range samples {
		lines, result, err := read(eventtest.Bytes(t, name))
		if first == nil {
			first = lines
		}
		if err != nil || result != (Result{Version: 6 + i}) || len(lines) < 700 || !slices.Equal(lines, first) {
			t.Errorf("%s: %d events, %+v, %v", name, len(lines), result, err)
		}
	}
}

func TestCutFileIsNeverTakenForWhole(t *testing.T) {
	whole := eventtest.Bytes(t, samples[0])
	all, _, _ := read(whole)
	property.Check(t, func(t *rapid.T) {
		lines, result, err := read(whole[:rapid.IntRange(0, len(whole)-1).Draw(t, "size")])
		if err == nil && result.Damage == nil {
			t.Fatal("no error")
		}
		for _, line := range lines {
			if !slices.Contains(all, line) {
				t.Fatalf("made up %s", line)
			}
		}
	})
}

func TestUnknownVersionIsNamed(t *testing.T) {
	data := eventtest.Bytes(t, samples[0])
	data[len(Magic)] = '9'
	if _, _, err := read(data); err == nil || !strings.Contains(err.Error(), `version "9"`) {
		t.Error(err)
	}
}

func TestZlibBlock(t *testing.T) {
	var compressed bytes.Buffer
	w := zlib.NewWriter(&compressed)
	if _, err := w.Write([]byte("pages")); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	c := (&cursor{}).over(slices.Concat([]byte{byte(compressed.Len()), 0, 0, 0, 5, 0, 0, 0}, compressed.Bytes()))
	if got := (&decompressor{name: "zlib"}).block(c, nil, func(int64) error { return nil }); string(got) != "pages" {
		t.Errorf("got %q, %v", got, c.err)
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range samples {
		f.Add(eventtest.Bytes(f, name))
	}
	f.Fuzz(func(_ *testing.T, data []byte) {
		_, _ = Read(bytes.NewReader(data), int64(len(data)), func(*event.Event) {})
	})
}

func TestAFileThatLacksItsEndGivesMostOfItsEvents(t *testing.T) {
	for _, name := range samples {
		whole := eventtest.Bytes(t, name)
		all, _, _ := read(whole)
		lines, result, err := read(whole[:len(whole)*98/100])
		if err != nil || result.Damage == nil || len(lines) < len(all)/3 {
			t.Errorf("%s: %d of %d events, %+v, %v", name, len(lines), len(all), result, err)
		}
		for _, line := range lines {
			if !slices.Contains(all, line) {
				t.Fatalf("%s: made up %s", name, line)
			}
		}
	}
}

func TestAPageThatIsCutGivesItsWholeRecords(t *testing.T) {
	const pageSize = 4096
	whole := eventtest.Bytes(t, samples[0])
	without, _, _ := read(whole[:len(whole)-2*pageSize])
	if with, _, _ := read(whole[:len(whole)-2*pageSize+pageSize/2]); len(with) <= len(without) {
		t.Errorf("%d events with half a page more, and %d without", len(with), len(without))
	}
}
