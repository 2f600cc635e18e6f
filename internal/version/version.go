// Package version names the build.
package version

import (
	"cmp"
	"runtime"
	"runtime/debug"
)

// release is set by the linker in a packaged build.
var release string

// Build says what a binary was made from.
type Build struct {
	Version string `json:"version"`
	// Commit and Date are empty for a build from outside a repository.
	Commit   string `json:"commit,omitempty"`
	Date     string `json:"commit_date,omitempty"`
	Modified bool   `json:"modified"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// This describes the running binary.
func This() Build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return of(release, info)
}

func of(release string, info *debug.BuildInfo) Build {
	b := Build{Version: cmp.Or(release, info.Main.Version, "(devel)"), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			b.Commit = setting.Value
		case "vcs.time":
			b.Date = setting.Value
		case "vcs.modified":
			b.Modified = setting.Value == "true"
		}
	}
	return b
}

func (b Build) String() string {
	text := b.Version + " ("
	if b.Commit != "" {
		text += "commit " + b.Commit[:min(12, len(b.Commit))] + " of " + b.Date
		if b.Modified {
			text += ", modified"
		}
		text += ", "
	}
	return text + b.Go + ", " + b.Platform + ")"
}
