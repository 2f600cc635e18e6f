package text

import (
	"cmp"
	"strings"
)

// CompareNatural orders names so that mlx5_2 comes before mlx5_10.
func CompareNatural(a, b string) int {
	for a != "" && b != "" {
		digitsA, digitsB := leadingDigits(a), leadingDigits(b)
		n := 1
		if digitsA > 0 && digitsB > 0 {
			if digitsA != digitsB {
				return cmp.Compare(digitsA, digitsB)
			}
			n = digitsA
		}
		if order := strings.Compare(a[:n], b[:n]); order != 0 {
			return order
		}
		a, b = a[n:], b[n:]
	}
	return cmp.Compare(len(a), len(b))
}

func leadingDigits(s string) int {
	n := 0
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}
