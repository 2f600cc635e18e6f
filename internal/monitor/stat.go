package monitor

import (
	"context"
	"time"

	"rdmascope/internal/snapshot"
)

// Intervals reads a host at a steady pace, and passes on each snapshot with the sample before it. It stops after count
// intervals unless that is 0, when ctx ends, or at the first error of each, which it returns.
func Intervals(ctx context.Context, read Reader, first *snapshot.Sample, interval time.Duration, count int,
	each func(s *snapshot.Snapshot, before *snapshot.Sample) error,
) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for done, before := 0, first; count == 0 || done < count; done++ {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		s, err := read(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		if err := each(s, before); err != nil {
			return err
		}
		before = s.Latest()
	}
	return nil
}
