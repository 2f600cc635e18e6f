package ib

import (
	"fmt"
	"strconv"
	"strings"
)

// GUID is a 64-bit identifier: a node's, a system image's, or a subnet prefix.
type GUID uint64

func (g GUID) String() string {
	return fmt.Sprintf("%04x:%04x:%04x:%04x", uint16(g>>48), uint16(g>>32), uint16(g>>16), uint16(g))
}

// MarshalText gives the form that sysfs uses.
func (g GUID) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// UnmarshalText takes the form that sysfs uses.
func (g *GUID) UnmarshalText(text []byte) error {
	digits := strings.ReplaceAll(string(text), ":", "")
	n, err := strconv.ParseUint(digits, 16, 64)
	if err != nil || len(digits) != 16 {
		return fmt.Errorf("%q is not a GUID", text)
	}
	*g = GUID(n)
	return nil
}
