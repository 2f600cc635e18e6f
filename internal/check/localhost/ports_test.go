package localhost

import (
	"testing"

	"rdmascope/internal/check"
	"rdmascope/internal/ib"
)

func TestAPortThatHasGoneHasNoAddress(t *testing.T) {
	for _, protocol := range []ib.Protocol{ib.ProtocolRoCE, ib.ProtocolIWARP} {
		if got := (Machine{}).Addresses(check.Port{Device: "removed0", Number: 1, Protocol: protocol}); len(got) > 0 {
			t.Errorf("%v: got %v", protocol, got)
		}
	}
}
