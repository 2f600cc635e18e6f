package diagnose

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"rdmascope/internal/doctor"
	"rdmascope/internal/input"
)

// maxExpectationFile is far above what the ports of any host take, with comments.
const maxExpectationFile = 1 << 20

// ReadExpectation reads what a site expects of its hosts. Each argument is a file of entries, a good host's dump or
// sysfs tree, or else the entries themselves.
func ReadExpectation(ctx context.Context, arguments []string) (all doctor.Expectation, warnings []string, err error) {
	for _, argument := range arguments {
		info, statErr := os.Stat(argument)
		if statErr != nil {
			entries, err := doctor.ParseExpectation(argument)
			if err != nil {
				return nil, warnings, fmt.Errorf("neither a file (%w) nor a list of ports: %w", errors.Unwrap(statErr), err)
			}
			all = append(all, entries...)
			continue
		}
		entries, noted, err := readExpectationFile(ctx, argument, info.IsDir())
		all, warnings = append(all, entries...), append(warnings, noted...)
		if err != nil {
			return nil, warnings, fmt.Errorf("%s: %w", argument, err)
		}
	}
	return all, warnings, nil
}

func readExpectationFile(ctx context.Context, name string, isFolder bool) (doctor.Expectation, []string, error) {
	if !isFolder {
		text, err := readStartAsText(name)
		switch {
		case err != nil:
			return nil, nil, err
		case bytes.IndexByte(text, 0) >= 0: // binary, as every dump is
		case len(text) > maxExpectationFile:
			return nil, nil, errors.New("it is over 1 MiB, which is too long for a list of ports")
		default:
			entries, err := doctor.ParseExpectation(string(text))
			return entries, nil, err
		}
	}
	s, warnings, err := input.OpenOne(ctx, name, input.Options{Collect: Needs()})
	if err != nil {
		return nil, warnings, err
	}
	entries, err := doctor.ExpectationOf(s)
	return entries, warnings, err
}

func readStartAsText(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxExpectationFile+1))
}
