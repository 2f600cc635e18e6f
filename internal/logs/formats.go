package logs

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
)

// format is one way in which programs print an error.
type format struct {
	// needles has, between bars, texts of which every match holds one, as squeeze leaves them. They save running the pattern.
	needles string
	pattern *regexp.Regexp
	// code takes the pattern's groups. It is false for a line that turns out to report no error.
	code func(groups []string) (Code, bool)
}

// loose compiles a pattern in which a space stands for any spaces or none, as wrapping leaves them.
func loose(pattern string) *regexp.Regexp {
	return regexp.MustCompile("(?s)" + strings.ReplaceAll(pattern, " ", `\s*`))
}

// statusPhrases are the completion statuses in the words of libibverbs and the kernel. Those that could be about
// anything, such as "general error", count only beside their number.
var statusPhrases = map[string]ib.WCStatus{
	"local length error": 1, "local QP operation error": 2, "local protection error": 4, "Work Request Flushed Error": 5, "WR flushed": 5,
	"memory management operation error": 6, "memory bind operation error": 6, "local access error": 8, "remote invalid request error": 9,
	"remote access error": 10, "remote operation error": 11, "transport retry counter exceeded": 12, "RNR retry counter exceeded": 13,
}

// syndromes are mlx5's own numbers for the statuses, which UCX prints: MLX5_CQE_SYNDROME_* in mlx5dv.h.
var syndromes = map[uint64]ib.WCStatus{
	0x01: 1, 0x02: 2, 0x04: 4, 0x05: 5, 0x06: 6, 0x10: 7, 0x11: 8, 0x12: 9, 0x13: 10, 0x14: 11, 0x15: 12, 0x16: 13, 0x22: 16,
}

// formats are tried in order, and the match that starts first wins.
var formats = sync.OnceValue(func() []format {
	var phrases []string
	for phrase := range statusPhrases {
		phrases = append(phrases, phrase)
	}
	phrase := `((?i:` + strings.Join(phrases, "|") + `))`
	return []format{
		// NCCL has printed "with error 12,", "with status=12" and "with status=IBV_WC_RETRY_EXC_ERR(12)".
		{"gotcompletion", loose(`Got completion (?:from peer \S* )?with (?:error |status=(?:\w+\()?)(\d+)[,)\s]`), status},
		{"(synd", loose(`(?:` + phrase + `[^(]{0,60})?\(synd 0x([0-9a-f]+)\s`), syndrome},
		{"failedstatus", loose(`Failed status (?:[A-Za-z\s]+\()?(\d+)\)?(?:: | for )wr_id`), status},                            // perftest, ibv_rc_pingpong
		{"cqcompletion", loose(`cq completion failed status (\d+)\b`), status},                                                  // rping
		{"forcqe", loose(`for CQE (?:\S+ )?failed with status [A-Za-z\s]+\((\d+)\)`), status},                                   // NVMe/RDMA host and target
		{"erroroncq|cqerroron", loose(`(?:Error on CQ|CQ error on Queue Pair).{0,160}?\((\d+)\): (?:` + phrase + `)?`), status}, // SPDK
		{"wcerror", loose(`WC error.{0,160}?status: \((\d+)\): (?:` + phrase + `)?`), status},
		{"crdma:", loose(`(?:rpcrdma|svcrdma): \w+: [A-Za-z\s]+\((\d+)/0x`), status},
		{"ibv_wc_", loose(`\bIBV_WC_(\w+_ERR)\b`), func(g []string) (Code, bool) { return named(Completion, g[1]) }},
		{squeeze(strings.Join(phrases, "|")), loose(phrase), func(g []string) (Code, bool) { return statusCalled(g[1]) }},

		{"rdma_cm_event_", loose(`(?:Expected \w+ but received )?RDMA_CM_EVENT_([A-Z_]+)` +
			`(?:(?: \(\d+\))?(?: from CM event channel)?[\s,;:(]*(?:with )?(?:error|status)[\s:=]*(-?\d+))?`), cmEvent},
		{"blka", loose(`Unexpected CM event bl blka (\d+)\b`), func(g []string) (Code, bool) { return troubleEvent(number(g[1])) }}, // perftest
		{"connectrejected", loose(`Connect rejected: status (-?\d+) \(`), func(g []string) (Code, bool) { return rejection(number(g[1])), true }},
		{"):status", loose(`\b(?:address error|route error|connect error|unreachable|rejected|disconnected|device removal|address change) \((\d+)\): status (-?\d+)`),
			func(g []string) (Code, bool) { return cmEvent([]string{"", ib.CMEvent(number(g[1])).String(), g[2]}) }},
		{"removingdevice", loose(`rpcrdma: removing device`), func([]string) (Code, bool) { return troubleEvent(int(ib.EventDeviceRemoval)) }},
		{"asyncevent|asyncfatal|ibqpevent", loose(`(?:async (?:fatal )?event(?: on \w+(?: \(\w+\))?)?|received IB QP event|IB Async event on \S+) : ([\w\s]{6,45})`), asyncEvent},

		{"ibv_|mlx5dv_|rdma_", loose(`\b((?:ibv|mlx5dv|rdma)_[a-z_0-9]+) (?:\([^)]*\).{0,60}?)? failed(.{0,60})`), failedCall},
		{"rdma_", loose(`\b(rdma_(?:resolve_addr|resolve_route|bind_addr|connect|listen|accept|create_qp|create_id|create_event_channel))(: .{0,60})`), failedCall},
		{"establishment", loose(`rdma connection establishment failed( \(-?\d+\))`), call("rdma_connect")},
		{"modifyqp", loose(`Failed to modify QP (?:\d+ )?to (?:INIT|RTR|RTS)()`), call("ibv_modify_qp")},
		{"couldn", loose(`Couldn.t (?:allocate|register) MR()`), call("ibv_reg_mr")},
		{"createqp", loose(`(?:Couldn.t|Unable to) create QP()`), call("ibv_create_qp")},
		{"devicefound|devicesfound|ibdevice", loose(`NET/IB : No device found|No IB devices found|IB device \S+ not found`), notice(noDevice)},
		{"rpcrdma:", loose(`rpcrdma: connection to \S+ closed`), notice(connectionClosed)},
		{"notresponding", loose(`nfs: server \S+ not responding`), notice(notResponding)},
		{"cqtransporterror", loose(`CQ transport error -?\d+`), notice(queueFailed)},
		{"errorrecovery", loose(`nvme\d+: starting error recovery`), notice(errorRecovery)},
	}
})

// mayMatch takes squeezed text.
func (f format) mayMatch(text string) bool {
	for needle := range strings.SplitSeq(f.needles, "|") {
		if strings.Contains(text, needle) {
			return true
		}
	}
	return false
}

// number is -1 for digits that overflow.
func number(digits string) int {
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return -1
	}
	return int(n)
}

func status(groups []string) (Code, bool) {
	n := number(groups[1])
	return Code{Family: Completion, Number: n}, n > 0
}

func statusCalled(text string) (Code, bool) {
	for phrase, status := range statusPhrases {
		if startsLike(text, phrase) {
			return Code{Family: Completion, Number: int(status)}, true
		}
	}
	return Code{}, false
}

func syndrome(groups []string) (Code, bool) {
	n, _ := strconv.ParseUint(groups[2], 16, 8) // one that overflows is in no table
	status, ok := syndromes[n]
	if !ok {
		const generalError = 21
		status = generalError
	}
	return Code{Family: Completion, Number: int(status)}, n != 0
}

// cmEvent gives a rejection its reason, which is the event's status.
func cmEvent(groups []string) (Code, bool) {
	which, ok := ib.ParseCMEvent(groups[1])
	if which == ib.EventRejected && groups[2] != "" {
		return rejection(number(groups[2])), true
	}
	code, trouble := troubleEvent(int(which))
	return code, ok && trouble
}

// rejection takes a reason, or the negative errno that iWARP has instead.
func rejection(status int) Code {
	if status > 0 {
		return Code{Family: Reject, Number: status}
	}
	return Code{Family: CMEvent, Number: int(ib.EventRejected)}
}

func troubleEvent(n int) (Code, bool) {
	code := Code{Family: CMEvent, Number: n}
	return code, code.isAftermath() || len(causesOf(code)) > 0
}

func asyncEvent(groups []string) (Code, bool) {
	code, ok := asyncEventIn(groups[1])
	return code, ok && len(causesOf(code)) > 0
}

func failedCall(groups []string) (Code, bool) {
	return Code{Family: FailedCall, Subject: groups[1], Number: errnoIn(groups[2])}, true
}

func call(function string) func([]string) (Code, bool) {
	return func(groups []string) (Code, bool) { return failedCall([]string{"", function, groups[1]}) }
}

func notice(id string) func([]string) (Code, bool) {
	return func([]string) (Code, bool) { return Code{Family: Notice, Subject: id}, true }
}

// details are what stands beside a code. A failed completion's opcode and length are undefined, and so are not read.
var details = sync.OnceValue(func() (d struct{ errno, vendor, peer, device, localGID, remoteGID, host, time *regexp.Regexp }) {
	d.errno = loose(`^[\s:(,]*(?:with )?(?:error |errno |rc )?(?:code )?[=:]? (?:-?(\d{1,3})\b)? (.*)`)
	// NCCL prints decimal, and the others hexadecimal with its prefix.
	d.vendor = loose(`(?:vend(?:or[_\s]err)?|syndrom)[\s=:]*(0x[0-9a-fA-F]+|\d+)\b|\(\d+/(0x[0-9a-f]+)\)`)
	d.peer = loose(`from peer ([0-9a-fA-F.:]+)(?:%\w+)?<|connection to \[?([0-9a-fA-F.:]+?)\]?:\d+ closed|nfs: server (\S+)\s+not|\b(rlid\s\d+)\b`)
	d.device = loose(`\b(?:hca|on dev|removing device)\s+([a-z]\w*)|\b((?:mlx[45]|bnxt_re|irdma|hfi1|hns|qedr|rxe|siw|roce)_?[a-z_]*\d\w*)\b|NET/IB : (\w+):\d`)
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

// programs are told apart by words that only they print. The first that fits counts.
var programs = []struct {
	name  string
	words []string
}{
	{"NCCL", []string{"NCCL", "NET/IB"}}, {"UCX", []string{"UCX", "(synd", "_iface.c", "ib_mlx5_log.c", "ib_md.c", "ib_device.c"}},
	{"SPDK", []string{"*ERROR*", "nvme_rdma.c", "nvmf_"}}, {"NVMe/RDMA", []string{"nvme"}}, {"NFS/RDMA", []string{"rpcrdma", "svcrdma", "nfs:"}},
	{"perftest", []string{"syndrom ", "blka"}}, {"rping", []string{"cma event", "cq completion failed"}},
}

func programIn(text string) string {
	for _, program := range programs {
		for _, word := range program.words {
			if strings.Contains(text, word) {
				return program.name
			}
		}
	}
	return ""
}
