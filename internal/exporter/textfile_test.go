package exporter

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rdmascope/internal/monitor"
	"rdmascope/internal/monitor/result"
	"rdmascope/internal/snapshot/snapshottest"
)

func TestTextfileFollowsSurveysAndIsRemovedAtTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, host := filepath.Join(t.TempDir(), "rdma.prom"), monitor.Fixed(snapshottest.Host())
		e, surveys := &Exporter{ReadPorts: host.ReadPorts}, make(chan *result.Survey)
		ctx, stop := context.WithCancel(t.Context())
		go func() {
			if err := e.KeepTextfile(ctx, path, surveys, time.Minute, func(warning string) { t.Error(warning) }); err != nil {
				t.Error(err)
			}
		}()
		synctest.Wait()
		if page := readText(t, path); !strings.Contains(page, "rdmascope_port_state") || strings.Contains(page, "rdmascope_survey") {
			t.Errorf("before a survey:\n%s", page)
		}
		surveys <- must((&monitor.Surveyor{Read: host.ReadAll}).Next(ctx))
		synctest.Wait()
		wantSeries(t, readText(t, path), "rdmascope_survey_age_seconds 0")
		time.Sleep(90 * time.Second)
		synctest.Wait()
		wantSeries(t, readText(t, path), "rdmascope_survey_age_seconds 61")
		stop()
		synctest.Wait()
		if _, err := os.Stat(path); err == nil {
			t.Error("the file is still there")
		}
	})
}

func TestTextfileDoesNotReplaceOrRemoveAnotherFile(t *testing.T) {
	path := write(t, t.TempDir(), "notes.prom", "my notes\n")
	ctx, stop := context.WithCancel(t.Context())
	stop()
	err := exporterOf(t, snapshottest.Host()).KeepTextfile(ctx, path, nil, time.Minute, nil)
	if err == nil || readText(t, path) != "my notes\n" {
		t.Errorf("%v, and the file has %q", err, readText(t, path))
	}
}
