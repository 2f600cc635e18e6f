// Package saved opens what --from names.
package saved

import (
	"context"
	"os"

	"rdmascope/internal/collect"
	"rdmascope/internal/input"
	"rdmascope/internal/input/dumpfile"
	"rdmascope/internal/snapshot"
)

// Load is input.OpenOne without its warnings.
func Load(ctx context.Context, name string, options collect.Options, selection dumpfile.Selection) (*snapshot.Snapshot, error) {
	s, _, err := input.OpenOne(ctx, name, input.Options{Stdin: os.Stdin, Collect: options, Selection: selection})
	return s, err
}
