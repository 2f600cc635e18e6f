package text

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// prefixes are those of the powers of 1024, and but for the first those of 1000.
const prefixes = "KMGTPE"

// scale divides value by base until it is below limit, and gives the prefix that stands for that.
func scale(value, base, limit float64) (scaled float64, prefix string) {
	for i := 0; value >= limit && i < len(prefixes); i++ {
		value, prefix = value/base, prefixes[i:i+1]
	}
	return value, prefix
}

// Size writes bytes in the largest binary unit that fits, such as "64 KiB" or "1.5 GiB".
func Size(bytes uint64) string {
	value, prefix := scale(float64(bytes), 1024, 1023.95)
	if prefix == "" {
		return Count(int(bytes), "byte")
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + " " + prefix + "iB"
}

// Rate writes an amount per second with at most three digits and a decimal prefix, as link rates have: "1.2G", "400M".
func Rate(perSecond float64) string {
	value, prefix := scale(perSecond, 1000, 999.5)
	if prefix == "K" {
		prefix = "k"
	}
	decimals := 0
	if value > 0 && value < 9.95 {
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64) + prefix
}

// ParseSize reads a whole number of bytes above zero, such as "512B", "64k" or "2 GiB". Every prefix is binary. A number
// without a unit is multiplied by bareUnit.
func ParseSize(s string, bareUnit int) (int, error) {
	number, unit := strings.ToUpper(strings.TrimSpace(s)), bareUnit
	if cut, ok := strings.CutSuffix(number, "B"); ok {
		number, unit = strings.TrimSuffix(cut, "I"), 1
	}
	for i, prefix := range "KMG" {
		if cut, ok := strings.CutSuffix(number, string(prefix)); ok {
			number, unit = cut, 1<<(10*(i+1))
			break
		}
	}
	n, err := strconv.Atoi(strings.TrimSpace(number))
	if err != nil || n <= 0 || n > math.MaxInt/unit {
		return 0, errors.New("it takes a size above zero, such as 512, 64K or 2G")
	}
	return n * unit, nil
}
