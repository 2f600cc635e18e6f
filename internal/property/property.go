// Package property runs property tests.
package property

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// Check runs a property on the same cases every time, unless -rapid.seed asks for others.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("4791"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}
