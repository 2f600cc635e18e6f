// Package test drives the built binary, on the host and against real kernels. It is one package so that boots are shared.
package test

import (
	"strings"
	"testing"

	"rdmascope/internal/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// This one is not parallel, so that the tests which time things do not run beside a kernel's build.
func TestKernelsAreTheOnesMeant(t *testing.T) {
	for spec, version := range map[labtest.Spec]string{labtest.Linux61: "6.1.", labtest.Linux612: "6.12."} {
		if release := labtest.Kernel(t, spec).Release; !strings.HasPrefix(release, version) {
			t.Errorf("%s is Linux %s", spec, release)
		}
	}
	for _, spec := range []labtest.Spec{labtest.Debug, plantedSpec(t), imitatingSpec(t)} {
		for _, option := range []string{"FAILSLAB", "FAULT_INJECTION_STACKTRACE_FILTER", "DEBUG_KMEMLEAK", "RDMA_RXE", "RDMA_SIW"} {
			if labtest.Kernel(t, spec).Config[option] != "y" {
				t.Errorf("%s lacks CONFIG_%s", spec.Kernel, option)
			}
		}
	}
}
