package input

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding/unicode"

	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/input/format"
)

func read(data []byte) (lines []string, summary format.Result, err error) {
	summary, err = Read(bytes.NewReader(data), eventtest.Lines(&lines))
	return lines, summary, err
}

func compressed(t testing.TB, name string, data []byte) []byte {
	var out bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&out)
	var err error
	switch name {
	case "xz":
		w, err = xz.NewWriter(&out)
	case "zstd":
		w, err = zstd.NewWriter(&out)
	}
	if err == nil {
		_, err = w.Write(data)
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestCompressionChangesNothing(t *testing.T) {
	for name, kind := range map[string]string{
		"scenarios/ok.client.txt": "text", "scenarios/all.client.pcap": "pcap", "recordings/mixed-6.1.v6.dat": "trace.dat version 6",
	} {
		plain := eventtest.Bytes(t, name)
		want, _, _ := read(plain)
		forms := [][]byte{compressed(t, "gzip", plain), compressed(t, "xz", plain), compressed(t, "zstd", compressed(t, "gzip", plain))}
		if kind == "text" {
			forms = append(forms, eventtest.Bytes(t, "layouts/ok.client.txt.bz2"))
		}
		for i, data := range forms {
			got, summary, err := read(data)
			if err != nil || summary.Format != kind || summary.Warnings != nil || len(got) == 0 || !slices.Equal(got, want) {
				t.Errorf("%s, form %d: %d events, %+v, %v", name, i, len(got), summary, err)
			}
		}
	}
}

func TestUTF16(t *testing.T) {
	plain := eventtest.Bytes(t, "layouts/no-prefix.txt")
	want, _, _ := read(plain)
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, mark := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			data, _ := unicode.UTF16(order, mark).NewEncoder().Bytes(bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n")))
			if got, _, err := read(data); err != nil || !slices.Equal(got, want) {
				t.Errorf("%v, %v: %d events, %v", order, mark, len(got), err)
			}
		}
	}
}

func TestCutArchiveGivesAPartAndSaysSo(t *testing.T) {
	data := compressed(t, "gzip", bytes.Repeat(eventtest.Bytes(t, "scenarios/loopback.txt"), 30))
	lines, summary, err := read(data[:len(data)-100])
	if err != nil || len(lines) == 0 || !strings.Contains(strings.Join(summary.Warnings, " "), "cut short") {
		t.Errorf("%d events, %+v, %v", len(lines), summary, err)
	}
}

func TestRefusals(t *testing.T) {
	nested := []byte("x")
	for range maxLayers + 1 {
		nested = compressed(t, "gzip", nested)
	}
	for want, data := range map[string][]byte{
		"perf script": []byte("PERFILE2...."), "times over": nested,
		"gzip": []byte("\x1f\x8bnot really at all"),
	} {
		if _, _, err := read(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
