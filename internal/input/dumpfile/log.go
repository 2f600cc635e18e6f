package dumpfile

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"rdmascope/internal/snapshot"
)

// encodeLog writes the kernel log as "dmesg --raw" does, so that people and their tools can read it.
func encodeLog(records []snapshot.LogRecord) []byte {
	var out []byte
	for _, r := range records {
		for line := range strings.SplitSeq(r.Text, "\n") {
			out = fmt.Appendf(out, "<%d>[%5d.%06d] %s\n", r.Level, r.Time/time.Second, r.Time%time.Second/time.Microsecond, line)
		}
	}
	return out
}

func decodeLogLine(line string) (snapshot.LogRecord, error) {
	prefix, text, _ := strings.Cut(line, "] ")
	level, seconds, _ := strings.Cut(strings.TrimPrefix(prefix, "<"), ">[")
	number, levelErr := strconv.ParseUint(level, 10, 8)
	sinceBoot, timeErr := time.ParseDuration(strings.TrimSpace(seconds) + "s")
	if levelErr != nil || timeErr != nil {
		return snapshot.LogRecord{}, fmt.Errorf("%.40q is not a line of a kernel log", line)
	}
	return snapshot.LogRecord{Time: sinceBoot, Level: int(number), Text: text}, nil
}
