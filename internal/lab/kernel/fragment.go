package kernel

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ReadFragment reads a file of kernel options for Recipe.Config. The debug kernel has no modules, so =m becomes =y.
func ReadFragment(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxConfigSize+1))
	if err != nil {
		return "", err
	}
	if len(content) > maxConfigSize {
		return "", fmt.Errorf("%s is too large for a configuration fragment: the limit is 4 MiB", path)
	}
	fragment, err := parseFragment(string(content))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return fragment, nil
}

func parseFragment(content string) (string, error) {
	setting := regexp.MustCompile(`^(?:CONFIG_(\w+)=(y|m|n|-?\d+|0[xX][[:xdigit:]]+|".*")|# CONFIG_(\w+) is not set)$`)
	var fragment strings.Builder
	for i, line := range strings.Split(strings.TrimPrefix(content, "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		switch match := setting.FindStringSubmatch(line); {
		case match == nil && (line == "" || line[0] == '#'):
		case match == nil:
			return "", fmt.Errorf(`line %d is %.60q, but should be like "CONFIG_NAME=y" or "# CONFIG_NAME is not set"`, i+1, line)
		case match[2] == "m":
			fmt.Fprintf(&fragment, "CONFIG_%s=y\n", match[1])
		case match[2] == "n":
			fmt.Fprintf(&fragment, "# CONFIG_%s is not set\n", match[1])
		default:
			fmt.Fprintln(&fragment, line)
		}
	}
	if fragment.Len() == 0 {
		return "", fmt.Errorf("it sets no option: write lines like %q", "CONFIG_NAME=y")
	}
	return fragment.String(), nil
}

// ignoredOptions compares a finished configuration with the recipe. refused are options of this source that came out
// differently, and unknown those of recipe.Config that it does not have. The built-in fragments serve many versions, so
// an option of theirs that a source lacks is in neither.
func ignoredOptions(workspace string, recipe Recipe, got Config) (refused, unknown []string) {
	wanted := ParseConfig(recipe.fragment())
	for _, match := range regexp.MustCompile(`(?m)^# CONFIG_(\w+) is not set`).FindAllStringSubmatch(recipe.Config, -1) {
		wanted[match[1]] += "" // it is to stay unset, unless a later line sets it
	}
	asked := ParseConfig(recipe.Config)
	var defined map[string]bool
	for option, value := range wanted {
		if got[option] == value {
			continue
		}
		if defined == nil {
			defined = definedOptions(workspace)
		}
		if defined[option] {
			refused = append(refused, "CONFIG_"+option)
		} else if asked[option] != "" {
			unknown = append(unknown, "CONFIG_"+option)
		}
	}
	slices.Sort(refused)
	slices.Sort(unknown)
	return refused, unknown
}

// definedOptions reads the Kconfig files of a tree, leaving out other architectures.
func definedOptions(tree string) map[string]bool {
	defined := map[string]bool{}
	definition := regexp.MustCompile(`(?m)^\s*(?:menu)?config\s+(\w+)`)
	_ = fs.WalkDir(os.DirFS(tree), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // an unreadable file defines nothing
		case entry.IsDir() && filepath.Dir(name) == "arch" && name != "arch/x86":
			return fs.SkipDir
		case strings.HasPrefix(entry.Name(), "Kconfig"):
			content, _ := os.ReadFile(filepath.Join(tree, name))
			for _, match := range definition.FindAllSubmatch(content, -1) {
				defined[string(match[1])] = true
			}
		}
		return nil //nolint:nilerr // the walk goes on past an unreadable file
	})
	return defined
}
