package test

import (
	"strings"
	"testing"

	"rdmascope/internal/lab/labtest"
)

func TestTopInATerminal(t *testing.T) {
	t.Parallel()
	g := labtest.Guest(t, labtest.Linux612)
	const tmux = "tmux -u -S /tmp/top.socket "
	see := func(keys string, parts ...string) string {
		t.Helper()
		g.MustRun(t, tmux+"send-keys "+keys)
		screen := awaitInGuest(t, g, tmux+"capture-pane -p", parts...)
		t.Logf("after %s:\n%s", keys, screen)
		return screen
	}
	h := startHolder(t, g, "", "rxe0 all")
	// The holder has the default port.
	background(t, g, "rdmascope ping --listen -q -p 7500 & until rdmascope ping 192.0.2.1:7500 --count 0 -i 200ms; do sleep 0.5; done")
	g.MustRun(t, tmux+"new-session -d -x 80 -y 24 sh; "+tmux+"set status off")
	t.Cleanup(func() { g.Run(t, tmux+"kill-server") })

	see("'rdmascope top; echo status $?' Enter", "rxe0/1", "ACTIVE", "pk", "█", "holder")
	see("4", "LISTEN", "CONNECT")
	if refused := g.Run(t, "rdmascope ping 192.0.2.1:9"); refused.Status != 1 {
		t.Fatal(refused)
	}
	see("5 / :9 Enter", "Failures  1 of 1", "192.0.2.1:9")
	see("Enter", "The latest: 192.0.2.1:")
	see("3 / C-u holder Enter", "Owners  1 of 1")
	see("Enter s s", "QPs of holder ("+h.pid+")", "RTS", "RESET", "by QPN")
	g.MustRun(t, tmux+"resize-window -x 130 -y 40")
	if screen := see("r", "reversed", "THREAD"); !strings.Contains(strings.Split(screen, "\n")[39], "q quit") {
		t.Error("the last line did not follow the resize")
	}
	if screen := see("q", "status 0"); strings.Contains(screen, "Overview") {
		t.Error("the shell's screen was not restored")
	}
	if left := g.MustRun(t, "ls /sys/kernel/tracing/instances"); left != "" {
		t.Errorf("left behind: %s", left)
	}
	for _, frame := range runEach(t, g, "rdmascope top", "rdmascope dump --gap 0.3 -o - | rdmascope top --from -") {
		wantText(t, frame, "rxe0/1", "pk", "holder", "CONNECT")
		if strings.Contains(frame, "\x1b") {
			t.Errorf("a plain frame holds escapes: %q", frame)
		}
	}
}
