package kerneltypes

import (
	"errors"
	"testing"

	"github.com/cilium/ebpf/btf"
)

func TestMemberOf(t *testing.T) {
	u16 := &btf.Typedef{Name: "u16", Type: &btf.Int{Size: 2}}
	ib := &btf.Struct{Size: 4, Members: []btf.Member{{Name: "dlid", Type: u16, Offset: 16}}}
	attr := &btf.Pointer{Target: &btf.Const{Type: &btf.Struct{Name: "attr", Size: 16, Members: []btf.Member{
		{Name: "flag", Type: u16, BitfieldSize: 1},
		{Type: &btf.Union{Size: 4, Members: []btf.Member{{Name: "ib", Type: ib}}}, Offset: 64},
	}}}}
	if got, err := MemberOf(attr, "ib.dlid"); err != nil || got.Offset != 10 || got.Size != 2 {
		t.Errorf("got %+v, %v; want 2 bytes at 10", got, err)
	}
	for _, path := range []string{"flag", "dlid", "ib.dlid.x"} {
		if got, err := MemberOf(attr, path); err == nil {
			t.Errorf("%s: got %+v", path, got)
		}
	}
	if got, err := MemberOf(u16, "ib"); err == nil {
		t.Errorf("a number has the member %+v", got)
	}
}

func TestAnUnknownFunctionHasNoArguments(t *testing.T) {
	if got, err := Arguments("no_such_module", "no_such_function"); !errors.Is(err, ErrNoBTF) {
		t.Errorf("got %v, %v", got, err)
	}
}
