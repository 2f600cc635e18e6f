package capture

import (
	"fmt"

	"rdmascope/internal/input/format"
	"rdmascope/internal/text"
)

// Decode reads a capture for package input.
func Decode(file *format.File) (format.Result, error) {
	read, err := Read(file.Reader, file.Event)
	result := format.Result{Format: read.Format, Unreadable: read.Clipped}
	if read.Clipped > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf(`the capture cut %s short, so fields are missing: capture with "-s 400" or more`,
			text.Count(read.Clipped, "management datagram")))
	}
	if read.ForeignLink != 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("frames of link type %d were skipped", read.ForeignLink))
	}
	result.NoteDamage(read.Damage)
	return result, err
}
