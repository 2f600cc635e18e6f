package ib

import (
	"fmt"
	"strconv"
	"strings"
)

// enum names the values of a kernel enum. A value newer than the table goes by its number.
type enum[T ~uint8 | ~uint16] []struct {
	value T
	name  string
}

func (e enum[T]) name(value T) string {
	for _, known := range e {
		if known.value == value {
			return known.name
		}
	}
	return strconv.Itoa(int(value))
}

func (e enum[T]) parse(into *T, text string) error {
	for _, known := range e {
		if strings.EqualFold(known.name, text) {
			*into = known.value
			return nil
		}
	}
	if n, err := strconv.ParseUint(text, 10, 16); err == nil && uint64(T(n)) == n {
		*into = T(n)
		return nil
	}
	names := make([]string, len(e))
	for i, known := range e {
		names[i] = known.name
	}
	return fmt.Errorf("%q is none of %s", text, strings.Join(names, ", "))
}
