package logs

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
)

func TestDigitsAreAlikeUnlessThePatternNamesThem(t *testing.T) {
	for pattern, want := range map[string]string{`status \d+`: "0000000000", `0x\w+ mlx[45]`: "0111441111", `[1-8].`: "0111111110"} {
		if got := string(digitKindsOf(regexp.MustCompile(pattern))['0' : '9'+1]); got != want {
			t.Errorf("%s gives %s, want %s", pattern, got, want)
		}
	}
}

func TestARememberedMatchIsThePatternsOwn(t *testing.T) {
	formats := allFormats().formats
	property.Check(t, func(t *rapid.T) {
		var remembered shapes
		f := formats[rapid.IntRange(0, len(formats)-1).Draw(t, "format")]
		for range 8 {
			from, to := rapid.StringMatching(`\d`).Draw(t, "from"), rapid.StringMatching(`\d`).Draw(t, "to")
			text := strings.ReplaceAll(f.Example, from, to) + "\n"
			if got, want := remembered.find(f, text), f.pattern().FindStringSubmatchIndex(text); !slices.Equal(got, want) {
				t.Fatalf("%q gives %v, want %v", text, got, want)
			}
		}
	})
}
