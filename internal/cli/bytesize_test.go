package cli

import "testing"

func TestByteSize(t *testing.T) {
	const refused = 0
	for text, want := range map[string]int{
		"512": 512 << 20, "512B": 512, "64k": 64 << 10, "2GiB": 2 << 30, "1 MB": 1 << 20,
		"0": refused, "-1": refused, "1.5G": refused, "G": refused, "99999999999999G": refused,
	} {
		size := byteSize{bareUnit: 1 << 20}
		if err := size.Set(text); size.bytes != want || (err != nil) != (want == refused) {
			t.Errorf("%s: got %d, %v", text, size.bytes, err)
		}
	}
}
