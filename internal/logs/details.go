package logs

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"rdmascope/internal/driver"
	"rdmascope/internal/opt"
)

// details are the patterns for what stands beside a code. A failed completion's opcode and length are undefined, and so are not read.
var details = sync.OnceValue(func() (d struct{ errno, vendor, peer, device, localGID, remoteGID, host, time *regexp.Regexp }) {
	devicePrefixes := []string{"roce"} // as udev names them
	for _, d := range driver.All() {
		if d.DevicePrefix != "" {
			devicePrefixes = append(devicePrefixes, d.DevicePrefix)
		}
	}
	d.errno = loose(`^[\s:(,]*(?:with )?(?:error |errno |rc )?(?:code )?[=:]? (?:-?(\d{1,3})\b)? (.*)`)
	// NCCL prints decimal, and the others hexadecimal with its prefix.
	d.vendor = loose(`(?:vend(?:or[_\s]err)?|syndrom)[\s=:]*(0x[0-9a-fA-F]+|\d+)\b|\(\d+/(0x[0-9a-f]+)\)`)
	d.peer = loose(`from peer ([0-9a-fA-F.:]+)(?:%\w+)?<|connection to \[?([0-9a-fA-F.:]+?)\]?:\d+ closed|nfs: server (\S+)\s+not|\b(rlid\s\d+)\b`)
	d.device = loose(`\b(?:hca|on dev|removing device)\s+([a-z]\w*)|\b((?:` + strings.Join(devicePrefixes, "|") + `)_?[a-z_]*\d\w*)\b|NET/IB : (\w+):\d`)
	d.localGID = loose(`local G(?:id|ID) ([0-9a-fA-F.]*:[0-9a-fA-F.:]+)`)
	d.remoteGID = loose(`(?:remote G(?:ids?|ID)|dgid)[\s=]*([0-9a-fA-F.]*:[0-9a-fA-F.:]+)`)
	d.host = loose(`([A-Za-z][\w.-]*):\d+ :\d+(?::\d+\]| \[\d+\])`) // as NCCL and UCX start a line
	d.time = regexp.MustCompile(`(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:\.\d+)?)(Z|[+-]\d\d:?\d\d)?|\[(\d{10}\.\d+)\]`)
	return d
})

// errnoIn reads an errno at the start of text, in strerror's words or as a number. It is 0 if there is none.
func errnoIn(text string) int {
	const highestErrno = 133
	m := details().errno.FindStringSubmatch(text)
	if m == nil {
		return 0
	}
	best, length, words := 0, 0, squeeze(m[2])
	for n := 1; n <= highestErrno; n++ {
		if phrase := errnoPhrases()[n]; len(phrase) > length && strings.HasPrefix(words, phrase) {
			best, length = n, len(phrase)
		}
	}
	// A call that returns -1 leaves its reason in errno, so 1 is not taken for EPERM.
	if n := number(m[1]); best == 0 && n > 1 && n <= highestErrno {
		return n
	}
	return best
}

var errnoPhrases = sync.OnceValue(func() (phrases [256]string) {
	for n := range phrases {
		phrases[n] = squeeze(syscall.Errno(n).Error())
	}
	return phrases
})

// firstGroup is the text of whichever group of a pattern matched, whole even if a margin cut through it.
func firstGroup(pattern *regexp.Regexp, text string) (value string) {
	if m := pattern.FindStringSubmatch(text); m != nil {
		value = strings.Join(m[1:], "")
	}
	if strings.Contains(text, cutMark) {
		if whole := firstGroup(pattern, strings.ReplaceAll(text, cutMark, "")); strings.HasPrefix(whole, value) {
			return whole
		}
	}
	return value
}

func vendorErrorIn(text string) opt.Value[uint32] {
	digits, base := firstGroup(details().vendor, text), 10
	if hex, ok := strings.CutPrefix(digits, "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseUint(digits, base, 32)
	return opt.If(uint32(n), err)
}
