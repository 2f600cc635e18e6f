package failslab

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"
	"strconv"
)

// Function is a function of the running kernel.
type Function struct {
	Name string
	Range
}

// Span is the code from the first of some functions, as FindFunctions orders them, to the last.
func Span(functions []Function) Range {
	return Range{functions[0].Start, functions[len(functions)-1].End}
}

// FindFunctions reads /proc/kallsyms and returns the wanted functions in the order of their addresses. Several may
// have one name. Where addresses are hidden it finds none.
func FindFunctions(kallsyms io.Reader, wanted func(name []byte) bool) ([]Function, error) {
	var found []Function
	var starts []uint64 // a module's symbols come in no order
	lines := bufio.NewScanner(kallsyms)
	lines.Buffer(make([]byte, 1<<20), 1<<20)
	for lines.Scan() {
		digits, rest, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		address, err := strconv.ParseUint(string(digits), 16, 64)
		if err != nil || address == 0 || len(rest) < 3 {
			continue
		}
		starts = append(starts, address)
		name, _, _ := bytes.Cut(rest[2:], []byte("\t"))
		if rest[0]|0x20 == 't' && wanted(name) {
			found = append(found, Function{Name: string(name), Range: Range{Start: address}})
		}
	}
	slices.Sort(starts)
	for i := range found {
		if next, _ := slices.BinarySearch(starts, found[i].Start+1); next < len(starts) {
			found[i].End = starts[next]
		}
	}
	found = slices.DeleteFunc(found, func(f Function) bool { return f.End <= f.Start })
	slices.SortFunc(found, func(a, b Function) int { return cmp.Compare(a.Start, b.Start) })
	return found, lines.Err()
}
