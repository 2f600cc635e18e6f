package child

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// copier copies a child's output to writers that are not files. exec.Cmd can do that too, but it either waits for
// whatever the child left in the background, or drops output if the copying is slow.
type copier struct {
	ours, theirs []*os.File
	copying      sync.WaitGroup
}

// attach puts pipes between cmd and its writers.
func (c *copier) attach(cmd *exec.Cmd) error {
	shared := cmd.Stdout == cmd.Stderr
	var err error
	if cmd.Stdout, err = c.pipeTo(cmd.Stdout); err != nil {
		return err
	}
	if shared {
		cmd.Stderr = cmd.Stdout
		return nil
	}
	cmd.Stderr, err = c.pipeTo(cmd.Stderr)
	return err
}

func (c *copier) pipeTo(to io.Writer) (*os.File, error) {
	if file, ok := to.(*os.File); ok {
		return file, nil
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c.ours, c.theirs = append(c.ours, ours), append(c.theirs, theirs)
	c.copying.Go(func() { Forward(to, ours) })
	return theirs, nil
}

// closeChildEnds is called once the child has started, or failed to.
func (c *copier) closeChildEnds() {
	for _, file := range c.theirs {
		file.Close()
	}
}

// finish waits until all that the child wrote before its exit has been copied.
func (c *copier) finish() {
	for _, file := range c.ours {
		_ = file.SetReadDeadline(time.Now().Add(outputWait)) // fails if the output has ended already
	}
	c.copying.Wait()
}

// Forward copies a pipe or a terminal until it ends, or until its read deadline has passed and what it then holds has
// been read. The rest is discarded in the background and output is closed at its end, so that a process that was left
// running does not die of writing to it.
func Forward(to io.Writer, output *os.File) {
	if _, err := io.Copy(to, output); errors.Is(err, os.ErrDeadlineExceeded) {
		_, _ = to.Write(readWaiting(output)) // nobody is left to tell
	}
	go func() {
		defer output.Close()
		_ = output.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, output)
	}()
}

// readWaiting returns what can be read from a non-blocking file at once.
func readWaiting(file *os.File) []byte {
	const largestPipe = 1 << 20
	raw, err := file.SyscallConn()
	if err != nil {
		return nil
	}
	waiting, filled := make([]byte, largestPipe), 0
	_ = raw.Control(func(fd uintptr) { // fails only for a closed file
		for filled < len(waiting) {
			n, _ := unix.Read(int(fd), waiting[filled:])
			if n <= 0 {
				return
			}
			filled += n
		}
	})
	return waiting[:filled]
}
