package manual

import (
	"fmt"
	"testing"
)

func TestInvocations(t *testing.T) {
	for script, want := range map[string]string{
		"sudo rdmascope dump -o - >x 2>/dev/null # rdmascope no": "[[dump -o -]]",
		"cat x | bin/rdmascope explain - && echo rdmascope":      "[[explain -]]",
		"rdmascope lab run -- rdmascope res":                     "[[lab run -- rdmascope res] [res]]",
		"pdsh -w a 'rdmascope dump; true'":                       "[[dump]]",
		"rdmascope doctor \\\n --pid $(pidof x)":                 "[[doctor --pid 1]]",
		"sudo systemctl start rdmascope":                         "[]",
	} {
		if got := fmt.Sprint(Invocations(script)); got != want {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
}

func TestFences(t *testing.T) {
	examples, err := examplesIn("a.md", "```console guest exit=1\nserver$ one\nout\n```\n\n```text\nrdmascope said\n```\n```sh\ntwo\n```\n")
	if got := fmt.Sprint(examples); err != nil || got != "[{a.md:1 one guest 1} {a.md:6   0} {a.md:9 two  0}]" {
		t.Errorf("got %s, %v", got, err)
	}
	for _, bad := range []string{"```sh gest\n```", "```sh\n", "```sh exit=x\n```"} {
		if _, err := examplesIn("a.md", bad); err == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}

func FuzzExamples(f *testing.F) {
	f.Add("```sh host\nrdmascope 'a b' $(c) >d # e\n```")
	f.Fuzz(func(_ *testing.T, text string) {
		_, _ = examplesIn("a.md", text)
		Invocations(text)
	})
}
