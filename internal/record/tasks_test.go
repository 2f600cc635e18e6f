package record

import (
	"fmt"
	"os"
	"testing"

	"rdmascope/internal/linux/tracefs"
)

func TestOnlyARecordingThatKeepsEveryEventKeepsEveryName(t *testing.T) {
	const batches, perBatch = 3, maxTasks/2 + 1
	for options, keepsFirst := range map[*Options]bool{{Keep: true}: true, {}: false, {Keep: true, KeepLatest: 1 << 20}: false} {
		fs := tracefs.FS{Root: t.TempDir()}
		table := newTaskTable(fs, *options)
		for batch := range batches {
			var names []byte
			for i := range perBatch {
				names = fmt.Appendf(names, "%d job\n", 1+batch*perBatch+i)
			}
			if err := os.WriteFile(fs.Root+"/saved_cmdlines", names, 0o600); err != nil {
				t.Fatal(err)
			}
			table.refresh()
		}
		if first, last := table.lookUp(1).Name, table.lookUp(batches*perBatch).Name; (first != "") != keepsFirst || last != "job" {
			t.Errorf("%+v: the first thread is %q, and the last %q", *options, first, last)
		}
	}
}
