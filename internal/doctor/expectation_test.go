package doctor

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
)

func TestParseExpectation(t *testing.T) {
	for text, want := range map[string]string{
		"mlx5_[0-1,6]/1=400":                       "[mlx5_0/1=400 mlx5_1/1=400 mlx5_6/1=400]",
		"mlx5_[9-10]:2":                            "[mlx5_9/2 mlx5_10/2]",
		"ib[08-09]s0 = 2.5 Gb/s":                   "[ib08s0=2.5 ib09s0=2.5]",
		"# rails\r\n8x400G, 1 x 200 # storage\r\n": "[8x400 1x200]",
		"rdmap*/1":                                 "[rdmap*/1]",
	} {
		if got, err := ParseExpectation(text); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"# nothing": "states no port", "ports.txt": "write ports as", "8x400\n\nmlx5_0/1=fast": `line 3: "mlx5_0/1=fast"`,
		"mlx5_[7-0]/1": "rising ranges", "mlx5_[]/1": "rising ranges", "mlx5_[0-7/1": "write ports as", "mlx5_0/0": "from 1", "0x400": "at least 1",
		"8x25000": "write 25", "a[0-60000]": "more than 4096", "mlx5_0/1=2,5": `"5"`, "mlx5_0/1 mlx5_1/1": "write ports as",
	} {
		if _, err := ParseExpectation(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func readsBack(e Expectation) bool {
	again, err := ParseExpectation(strings.Join(each(e, ExpectedPorts.String), "\n"))
	return err == nil && slices.Equal(again, e)
}

func TestExpectationsReadBack(t *testing.T) {
	entry := rapid.Custom(func(t *rapid.T) ExpectedPorts {
		gigabits := float64(rapid.IntRange(0, 3200).Draw(t, "half gigabits")) / 2
		if rapid.Bool().Draw(t, "counted") {
			return ExpectedPorts{Count: rapid.IntRange(1, 64).Draw(t, "count"), Gigabits: gigabits}
		}
		return ExpectedPorts{Device: rapid.StringMatching(`[a-z][a-z0-9_*]{0,9}`).Draw(t, "device"), Port: rapid.Uint32Range(0, 4).Draw(t, "port"), Gigabits: gigabits}
	})
	property.Check(t, func(t *rapid.T) {
		if e := rapid.SliceOfN(entry, 1, 9).Draw(t, "entries"); !readsBack(e) {
			t.Fatal(e)
		}
	})
}

func FuzzParseExpectation(f *testing.F) {
	f.Add("mlx5_[0-3,6]/1=400 # rails\n1x2.5G, rdmap*")
	f.Fuzz(func(t *testing.T, text string) {
		if e, err := ParseExpectation(text); err == nil && !readsBack(e) {
			t.Errorf("%q gives %v, which does not read back", text, e)
		}
	})
}
