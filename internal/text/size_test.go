package text

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
)

func TestSize(t *testing.T) {
	for bytes, want := range map[uint64]string{
		0: "0 bytes", 1: "1 byte", 1023: "1023 bytes", 64 << 10: "64 KiB", 1<<20 - 1: "1 MiB", 3 << 29: "1.5 GiB", math.MaxUint64: "16 EiB",
	} {
		if got := Size(bytes); got != want {
			t.Errorf("Size(%d) = %q, want %q", bytes, got, want)
		}
	}
}

func TestRate(t *testing.T) {
	for rate, want := range map[float64]string{0: "0", 0.5: "0.5", 999: "999", 999.6: "1.0k", 1.25e7: "12M", 4e11: "400G"} {
		if got := Rate(rate); got != want {
			t.Errorf("Rate(%v) = %q, want %q", rate, got, want)
		}
	}
}

func TestParseSize(t *testing.T) {
	const refused = 0
	for word, want := range map[string]int{
		"512": 512 << 20, "512B": 512, "64k": 64 << 10, "2GiB": 2 << 30, "1 MB": 1 << 20,
		"0": refused, "-1": refused, "1.5G": refused, "G": refused, "99999999999999G": refused,
	} {
		if got, err := ParseSize(word, 1<<20); got != want || (err != nil) != (want == refused) {
			t.Errorf("%s: got %d, %v", word, got, err)
		}
	}
}

func TestParseSizeReadsWhatSizeWrites(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		want := rapid.IntRange(1, 1023).Draw(t, "number") << (10 * rapid.IntRange(1, 3).Draw(t, "unit"))
		if got, err := ParseSize(Size(uint64(want)), 1); got != want || err != nil {
			t.Fatalf("%s: got %d, %v", Size(uint64(want)), got, err)
		}
	})
}

func FuzzParseSize(f *testing.F) {
	f.Add("2 GiB")
	f.Fuzz(func(t *testing.T, word string) {
		if n, err := ParseSize(word, 1<<20); (n > 0) != (err == nil) {
			t.Errorf("%q: %d, %v", word, n, err)
		}
	})
}
