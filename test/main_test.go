// Package test drives the built binary, on the host and against real kernels. It is one package so that boots are shared.
package test

import (
	"testing"

	"rdmascope/internal/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }
