package exporter

import (
	"context"
	"io"
	"os"
	"time"

	"rdmascope/internal/monitor/result"
	"rdmascope/internal/wholefile"
)

// WriteTextfile replaces a file in one step, so that node_exporter never reads half of it. It refuses to replace a
// file that holds anything but metrics.
func (e *Exporter) WriteTextfile(ctx context.Context, path string) error {
	if err := wholefile.Check(path, wholefile.Metrics); err != nil {
		return err
	}
	page, err := e.Page(ctx)
	if err != nil {
		return err
	}
	draft, err := wholefile.Create(path, 0o600)
	if err != nil {
		return err
	}
	defer draft.Discard()
	return draft.Save(func(w io.Writer) error {
		if _, err := w.Write(page); err != nil {
			return err
		}
		return draft.Chmod(0o644) // node_exporter is another user, whatever our umask
	})
}

// KeepTextfile writes the file after each survey, and about every interval if surveys are slower, until ctx ends.
// It then removes the file, because node_exporter would go on giving its numbers as current. Only a failure of the
// first write is an error; later ones go to warn.
func (e *Exporter) KeepTextfile(ctx context.Context, path string, surveys <-chan *result.Survey, interval time.Duration, warn func(string)) error {
	if err := e.WriteTextfile(ctx, path); err != nil {
		return err
	}
	defer os.Remove(path)
	for {
		select {
		case <-ctx.Done():
			return nil
		case survey := <-surveys:
			e.Publish(survey)
		case <-time.After(interval + Freshness):
		}
		if err := e.WriteTextfile(ctx, path); err != nil {
			warn(err.Error())
		}
	}
}
