package nldev

import (
	"testing"

	"rdmascope/internal/snapshot"
)

func TestEveryKindHasItsCommands(t *testing.T) {
	if len(kindABI) != len(snapshot.Kinds) {
		t.Fatalf("the table has %d kinds, and the model %d", len(kindABI), len(snapshot.Kinds))
	}
	for _, kind := range snapshot.Kinds {
		if abi := kindABI[kind]; abi.get == 0 || abi.table == 0 || abi.id == 0 || (abi.getRaw != 0) != kind.HasRaw() {
			t.Errorf("%s has %+v, and HasRaw is %t", kind, abi, kind.HasRaw())
		}
	}
}
