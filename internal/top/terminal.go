package top

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"rdmascope/internal/text"
)

const (
	// enterScreen chooses the alternate screen, hides the cursor and turns wrapping off.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
)

// Terminal is a terminal to draw on.
type Terminal struct {
	in, out *os.File
	style   text.Style
	saved   *term.State
	// drawn is what the screen shows, so that only changes are sent.
	drawn []string
}

// OpenTerminal takes its keys from the controlling terminal, as standard input may be a dump.
func OpenTerminal(out *os.File) (*Terminal, error) {
	in, err := os.Open("/dev/tty")
	if err != nil {
		in, err = os.OpenFile(fmt.Sprint("/proc/self/fd/", out.Fd()), os.O_RDONLY|syscall.O_NOCTTY, 0)
	}
	return &Terminal{in: in, out: out, style: text.StyleFor(out)}, err
}

func (t *Terminal) enter() (err error) {
	if t.saved, err = term.MakeRaw(int(t.in.Fd())); err == nil {
		t.drawn = nil
		_, err = t.out.WriteString(enterScreen)
	}
	return err
}

func (t *Terminal) leave() {
	// If the terminal has gone, there is nothing to restore.
	_, _ = t.out.WriteString(leaveScreen)
	_ = term.Restore(int(t.in.Fd()), t.saved)
}

// size is 80×24 on a serial line, which has none.
func (t *Terminal) size() (width, height int) {
	width, height, err := term.GetSize(int(t.out.Fd()))
	if err != nil || width <= 0 || height <= 0 {
		return 80, 24
	}
	return width, height
}

func (t *Terminal) draw(frame []line, width int) error {
	var changes strings.Builder
	if len(t.drawn) != len(frame) {
		t.drawn = make([]string, len(frame))
		changes.WriteString("\x1b[2J")
	}
	for i, l := range frame {
		if text := l.paint(t.style, width); text != t.drawn[i] {
			t.drawn[i] = text
			fmt.Fprintf(&changes, "\x1b[%d;1H\x1b[2K%s", i+1, text)
		}
	}
	_, err := t.out.WriteString(changes.String())
	return err
}

// readKeys closes the channel when the terminal has gone.
func (t *Terminal) readKeys(ctx context.Context, pressed chan<- []key) {
	defer close(pressed)
	var buffer [1024]byte
	for rest := ""; ; {
		n, err := t.in.Read(buffer[:])
		if err != nil {
			return
		}
		var keys []key
		keys, rest = decodeKeys(rest + string(buffer[:n]))
		select {
		case pressed <- keys:
		case <-ctx.Done():
			return
		}
	}
}

// suspend stops the job, as the terminal itself does at Ctrl-Z outside raw mode.
func (t *Terminal) suspend() error {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	t.leave()
	if err := syscall.Kill(0, syscall.SIGTSTP); err != nil {
		return err
	}
	select {
	case <-continued:
	case <-time.After(time.Second): // a job without a shell to continue it is not stopped
	}
	return t.enter()
}
