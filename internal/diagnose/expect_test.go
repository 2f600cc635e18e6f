package diagnose

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadExpectation(t *testing.T) {
	file := func(content string) string {
		name := filepath.Join(t.TempDir(), "ports")
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	for argument, want := range map[string]string{
		"8x400":                         "[8x400]",
		file("\ufeff8x400\r\n"):         "[8x400]",
		file("\xff\xfe2\x00x\x009\x00"): "[2x9]",
		"../doctor/testdata/adapters/standby-slave.tar.gz": "[mlx5_0/1=400 mlx5_1/1=400]",
		file("8x400\nmlx5_8\n"):                            `ports: line 2: "mlx5_8"`,
		file(""):                                           "states no port",
		file(strings.Repeat("#", maxExpectationFile+1)):    "over 1 MiB",
		"no-such-file":                                     "no such file",
	} {
		got, _, err := ReadExpectation(t.Context(), []string{argument})
		if !strings.Contains(fmt.Sprint(got, err), want) {
			t.Errorf("%s: %v, %v; want %q", argument, got, err, want)
		}
	}
}
