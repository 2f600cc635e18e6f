package check

import (
	"testing"

	"rdmascope/internal/ib"
)

func TestAPortThatHasGoneHasNoAddress(t *testing.T) {
	for _, protocol := range []ib.Protocol{ib.ProtocolRoCE, ib.ProtocolIWARP} {
		if got := (port{device: "removed0", number: 1, protocol: protocol}).addresses(); len(got) > 0 {
			t.Errorf("%v: got %v", protocol, got)
		}
	}
}
