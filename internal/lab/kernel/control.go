package kernel

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// parseStanzas reads the format of Debian's control files. It drops comments, and joins continued lines.
func parseStanzas(text string) []map[string]string {
	var stanzas []map[string]string
	var fields map[string]string
	var name string
	for line := range strings.Lines(text) {
		switch value := strings.TrimSpace(line); {
		case value == "":
			fields = nil
		case line[0] == '#':
		case fields != nil && (line[0] == ' ' || line[0] == '\t'):
			fields[name] += " " + value
		default:
			if fields == nil {
				fields = map[string]string{}
				stanzas = append(stanzas, fields)
			}
			name, value, _ = strings.Cut(value, ":")
			fields[name] = strings.TrimSpace(value)
		}
	}
	return stanzas
}

// debPackage is one version of a Debian package.
type debPackage struct {
	name, version string
	size          uint64
	// parts are its dependencies that belong to the same kernel. Each is a list of alternatives.
	parts [][]dependency
}

// dependency has a version if it asks for exactly that one.
type dependency struct{ name, version string }

func (p debPackage) String() string { return p.name + "=" + p.version }

func (p debPackage) satisfies(d dependency) bool {
	return p.name == d.name && (d.version == "" || d.version == p.version)
}

var (
	dependencyPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*([^\s(:]+)[^(]*(?:\(\s*=\s*([^\s)]+))?`) })
	seriesPattern     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:\d+:)?(\d+\.\d+)`) })
	numberPattern     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+`) })
)

// packageOf takes a dependency as a part of the kernel if it asks for one exact version, as Debian's do, or has the
// kernel's version in its name, as Ubuntu's do. That leaves out firmware and the tools that make an initramfs.
func packageOf(fields map[string]string) debPackage {
	p := debPackage{name: fields["Package"], version: fields["Version"]}
	p.size, _ = strconv.ParseUint(fields["Size"], 10, 64) // a package's own control file has none
	for clause := range strings.SplitSeq(fields["Depends"], ",") {
		var alternatives []dependency
		for alternative := range strings.SplitSeq(clause, "|") {
			match := dependencyPattern().FindStringSubmatch(alternative)
			if match != nil && (match[2] != "" || p.series() != "" && strings.Contains(match[1], "-"+p.series())) {
				alternatives = append(alternatives, dependency{name: match[1], version: match[2]})
			}
		}
		if alternatives != nil {
			p.parts = append(p.parts, alternatives)
		}
	}
	return p
}

// series is the start of the package's version, such as 6.12.
func (p debPackage) series() string {
	if match := seriesPattern().FindStringSubmatch(p.version); match != nil {
		return match[1]
	}
	return ""
}

func (p debPackage) isReleaseCandidate() bool { return strings.Contains(p.version, "~rc") }

// compareVersions orders the versions of kernel packages: numbers by value, and a tilde before anything else.
func compareVersions(a, b string) int {
	key := func(version string) string {
		padded := numberPattern().ReplaceAllStringFunc(version, func(n string) string { return strings.Repeat("0", max(0, 12-len(n))) + n })
		return strings.ReplaceAll(padded, "~", "\x00") + "\x01"
	}
	return strings.Compare(key(a), key(b))
}

// withParts returns roots and, through their dependencies, the other packages of their kernel. find looks for one.
func withParts(roots []debPackage, find func(dependency) (debPackage, bool)) (all []debPackage, missing []string) {
	all = append(all, roots...)
	have := func(alternatives []dependency) bool {
		for _, d := range alternatives {
			for _, p := range all {
				if p.name == d.name {
					return true
				}
			}
		}
		for _, d := range alternatives {
			if p, ok := find(d); ok {
				all = append(all, p)
				return true
			}
		}
		return false
	}
	for i := 0; i < len(all); i++ { //nolint:intrange // the list grows meanwhile
		for _, alternatives := range all[i].parts {
			if !have(alternatives) {
				missing = append(missing, alternatives[0].name)
			}
		}
	}
	return all, missing
}
