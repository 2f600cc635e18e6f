package diagnose

import (
	"strings"
	"testing"

	"rdmascope/internal/doctor"
)

const logFolder, jobLog = "../logs/testdata", "../logs/testdata/nccl.log"

func TestAFileInsideANamedFolderIsReadOnce(t *testing.T) {
	for _, names := range [][]string{{logFolder, jobLog}, {jobLog, logFolder}} {
		e, err := Open(t.Context(), names, nil, Needs())
		if err != nil || len(e.Warnings) > 0 {
			t.Fatal(err, e.Warnings)
		}
		read := 0
		for _, file := range e.Files {
			if file.Name == jobLog {
				read++
			}
		}
		if read != 1 {
			t.Errorf("%q: it was read %d times", names, read)
		}
	}
}

func TestAnUnreadableInputIsNotExamined(t *testing.T) {
	e, err := Open(t.Context(), []string{jobLog, "gpu7.tar.gz"}, nil, Needs())
	if err != nil {
		t.Fatal(err)
	}
	if gaps := e.Doctor(doctor.Options{}).NotExamined; !strings.HasPrefix(gaps[0].Why, "gpu7.tar.gz: no such file") {
		t.Errorf("got %+v", gaps)
	}
}
