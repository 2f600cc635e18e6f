package kernel

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
)

func TestAFragmentSetsWhatItSaysWithModulesBuiltIn(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		want, text := Config{}, "# a comment\n\n"
		for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"A", "B", "9P_FS"}), 1, 6).Draw(t, "names") {
			value := rapid.SampledFrom([]string{"y", "m", "n", "-1", "0x1F", `"a b"`}).Draw(t, "value")
			want[name], text = strings.Replace(value, "m", "y", 1), text+"CONFIG_"+name+"="+value+"\r\n"
			if value == "n" {
				delete(want, name)
			}
		}
		if fragment, err := parseFragment(text); err != nil || !maps.Equal(ParseConfig(fragment), want) {
			t.Fatalf("got %q, %v", fragment, err)
		}
	})
}

func TestABadFragmentIsRefusedByLine(t *testing.T) {
	for content, says := range map[string]string{
		"CONFIG_A=y\nKASAN=y\n": "line 2", "CONFIG_A = y": "line 1", "CONFIG_A=yes": "line 1", "# nothing\n": "no option", strings.Repeat("#", maxConfigSize+1): "4 MiB",
	} {
		_, err := ReadFragment(writeTree(t, t.TempDir(), map[string]string{"f": content}) + "/f")
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.20q: got %v", content, err)
		}
	}
}

func FuzzParseFragment(f *testing.F) {
	f.Add("CONFIG_A=m\n# CONFIG_B is not set\n")
	f.Fuzz(func(t *testing.T, content string) {
		if fragment, err := parseFragment(content); err == nil {
			if again, err := parseFragment(fragment); err != nil || again != fragment {
				t.Fatalf("%q became %q, %v", fragment, again, err)
			}
		}
	})
}

func TestOnlyOptionsThatMatterAreWarnedOf(t *testing.T) {
	tree := writeTree(t, t.TempDir(), map[string]string{"lib/Kconfig.debug": "config FAILSLAB\n\tbool\nmenuconfig FORCED\nconfig MINE\n"})
	recipe := Recipe{Config: "CONFIG_MINE=y\nCONFIG_TYPO=y\n# CONFIG_FORCED is not set\n# CONFIG_RDMA_SIW is not set\n"}
	got := ParseConfig(recipe.fragment() + "CONFIG_FORCED=y\n")
	for _, option := range []string{"LIBCRC32C", "FAILSLAB", "TYPO"} { // the first is gone from this source
		delete(got, option)
	}
	refused, unknown := ignoredOptions(tree, recipe, got)
	if !slices.Equal(refused, []string{"CONFIG_FAILSLAB", "CONFIG_FORCED"}) || !slices.Equal(unknown, []string{"CONFIG_TYPO"}) {
		t.Errorf("refused %v, unknown %v", refused, unknown)
	}
}

func TestAFragmentLeavesTheStandardKernelAlone(t *testing.T) {
	store, _, builds := fakeBuild(t)
	for _, step := range []struct {
		config string
		builds int
	}{{"", 1}, {"CONFIG_A=y\n", 2}, {"CONFIG_A=y\n", 2}, {"CONFIG_B=y\n", 3}, {"", 3}} {
		recipe := Recipe{Config: step.config}
		if step.config != "" {
			recipe.Variant = CustomVariant
		}
		_, err := store.Build(t.Context(), recipe)
		must(t, err)
		config, _ := os.ReadFile(filepath.Join(store.workspace(recipe.name()), ".config"))
		if builds() != step.builds || !strings.HasSuffix(string(config), debugConfig+step.config) {
			t.Errorf("%q: %d builds, want %d", step.config, builds(), step.builds)
		}
	}
}
