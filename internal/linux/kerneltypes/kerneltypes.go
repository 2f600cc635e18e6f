// Package kerneltypes reads the layout of the running kernel's structures from its BTF.
package kerneltypes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// ErrNoBTF means that the kernel does not describe its types, or does so in a form that cannot be read.
var ErrNoBTF = errors.New("the kernel has no usable BTF")

// Arguments gives the types of a function's arguments. The function is in a module, or built in.
//
// Types are found through a function and not by name, because an out-of-tree RDMA stack has other structures than
// those of the same names in the kernel itself.
func Arguments(module, function string) ([]btf.Type, error) {
	spec, err := load(module)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoBTF, err)
	}
	var f *btf.Func
	if err := spec.TypeByName(function, &f); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoBTF, err)
	}
	prototype, ok := f.Type.(*btf.FuncProto)
	if !ok {
		return nil, fmt.Errorf("%w: %s has no prototype", ErrNoBTF, function)
	}
	var types []btf.Type
	for _, parameter := range prototype.Params {
		types = append(types, parameter.Type)
	}
	return types, nil
}

func load(module string) (*btf.Spec, error) {
	// Only a loaded module has an initstate.
	_, err := os.Stat("/sys/module/" + module + "/initstate")
	builtIn := errors.Is(err, fs.ErrNotExist)
	file := module
	if builtIn {
		file = "vmlinux"
	}
	// Without this the library would parse the kernel's types in vain, or search the disk for a kernel image.
	if _, err := os.Stat("/sys/kernel/btf/" + file); err != nil {
		return nil, err
	}
	if builtIn {
		return btf.LoadKernelSpec()
	}
	return btf.LoadKernelModuleSpec(module)
}

// Member is a member of a structure. Offset and Size are in bytes.
type Member struct {
	Offset, Size int
	Type         btf.Type
}

// MemberOf finds a member, such as "ah_attr.grh.dgid", in the structure that pointer points to.
func MemberOf(pointer btf.Type, path string) (Member, error) {
	p, ok := btf.As[*btf.Pointer](pointer)
	if !ok {
		return Member{}, fmt.Errorf("what should hold %s is not a pointer", path)
	}
	m := Member{Type: p.Target}
	for name := range strings.SplitSeq(path, ".") {
		inner, ok := find(m.Type, name)
		if !ok || inner.BitfieldSize != 0 {
			return Member{}, fmt.Errorf("struct %s has no member %s", btf.UnderlyingType(p.Target).TypeName(), path)
		}
		m.Offset += int(inner.Offset.Bytes())
		m.Type = inner.Type
	}
	var err error
	m.Size, err = btf.Sizeof(m.Type)
	return m, err
}

// find also looks inside anonymous structures and unions, as C does.
func find(composite btf.Type, name string) (btf.Member, bool) {
	var members []btf.Member
	switch t := btf.UnderlyingType(composite).(type) {
	case *btf.Struct:
		members = t.Members
	case *btf.Union:
		members = t.Members
	}
	for _, m := range members {
		if m.Name == name {
			return m, true
		}
		if m.Name != "" {
			continue
		}
		if inner, ok := find(m.Type, name); ok {
			inner.Offset += m.Offset
			return inner, true
		}
	}
	return btf.Member{}, false
}
