package tracedat

import (
	"bytes"
	"fmt"

	"rdmascope/internal/input/format"
	"rdmascope/internal/text"
)

// Matches reports whether a file with this start is a trace.dat.
func Matches(start []byte) bool { return bytes.HasPrefix(start, []byte(Magic)) }

// Decode reads a trace.dat for package input.
func Decode(file *format.File) (result format.Result, err error) {
	spool := format.NewSpool(file.Budget)
	defer spool.Close()
	content, damage, err := file.RandomAccess(spool)
	if err != nil {
		return result, err
	}
	read, err := readWithin(file.Budget, content, content.Size(), file.Event)
	result.Format, result.Unreadable = fmt.Sprint("trace.dat version ", read.Version), read.Unreadable
	if read.Unreadable > 0 {
		result.Warnings = append(result.Warnings, text.Count(read.Unreadable, "event")+" could not be read: fields are missing")
	}
	if damage == nil {
		damage = read.Damage
	}
	result.NoteDamage(damage)
	return result, err
}
