package dumpfile

import (
	"bytes"
	"testing"

	"rdmascope/internal/snapshot/snapshottest"
)

func TestAPasswordInAnOlderDumpIsMaskedWhenItIsRead(t *testing.T) {
	s := snapshottest.Host()
	s.Processes[0].Environment["NCCL_STORE"] = "redis://ann:hunter2@head1"
	var file bytes.Buffer
	if err := Write(t.Context(), &file, s); err != nil {
		t.Fatal(err)
	}
	s, err := Read(&file, Everything)
	if err != nil {
		t.Fatal(err)
	}
	if got := s.Processes[0].Environment["NCCL_STORE"]; got != "redis://***@head1" {
		t.Errorf("got %s", got)
	}
}
