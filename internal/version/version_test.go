package version

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	info := &debug.BuildInfo{Main: debug.Module{Version: "v1.2.0"}, Settings: []debug.BuildSetting{
		{Key: "vcs.revision", Value: "0123456789abcdef"}, {Key: "vcs.time", Value: "2026-01-02T03:04:05Z"}, {Key: "vcs.modified", Value: "true"},
	}}
	for want, build := range map[string]Build{
		"v1.2.0 (commit 0123456789ab of 2026-01-02T03:04:05Z, modified, go": of("", info), "1.3 (commit": of("1.3", info), "(devel) (go": of("", &debug.BuildInfo{}),
	} {
		if !strings.HasPrefix(build.String(), want) {
			t.Errorf("got %s, want %s", build, want)
		}
	}
}
