package failslab

import (
	"slices"
	"strings"
	"testing"
)

const kallsyms = `ffffffff813d6d5e t cm_work_handler
ffffffff813d6d5e t an_alias
ffffffff813d8ad7 T ib_cm_notify
ffffffffc0612400 t next_in_module	[iw_cm]
ffffffffc0612000 t cm_work_handler	[iw_cm]
ffffffffc0619000 d cm_work_handler	[other]
`

func isWorker(name []byte) bool { return string(name) == "cm_work_handler" }

func TestFindFunctions(t *testing.T) {
	want := []Function{
		{"cm_work_handler", Range{0xffffffff813d6d5e, 0xffffffff813d8ad7}},
		{"cm_work_handler", Range{0xffffffffc0612000, 0xffffffffc0612400}},
	}
	if got, err := FindFunctions(strings.NewReader(kallsyms), isWorker); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %x, %v", got, err)
	}
	if got, _ := FindFunctions(strings.NewReader("0000000000000000 t cm_work_handler\n0000000000000000 t next\n"), isWorker); len(got) > 0 {
		t.Errorf("hidden addresses gave %v", got)
	}
}

func FuzzFindFunctions(f *testing.F) {
	f.Add(kallsyms)
	f.Fuzz(func(t *testing.T, text string) {
		found, _ := FindFunctions(strings.NewReader(text), isWorker)
		if slices.ContainsFunc(found, func(f Function) bool { return f.Start == 0 || f.End <= f.Start }) {
			t.Fatalf("got %x", found)
		}
	})
}
