package timers

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
)

// Library is what a communication library will ask for, going by a process's environment.
type Library struct {
	Name string
	// Chosen is what variables set, and Default the rest.
	Chosen, Default ib.QPSettings
	// Origins says where each setting came from. Problems are values that could not be understood.
	Origins, Problems []string
}

// Settings is what the library asks for.
func (l Library) Settings() ib.QPSettings { return l.Chosen.Or(l.Default) }

// Libraries judges the libraries that a process has loaded or has variables for.
func Libraries(environment map[string]string, loaded []string) (libraries []Library) {
	uses := func(prefix string, files ...string) bool {
		for name := range environment {
			if strings.HasPrefix(name, prefix) {
				return true
			}
		}
		return slices.ContainsFunc(loaded, func(file string) bool { return slices.Contains(files, strings.Split(file, ".")[0]) })
	}
	if uses("NCCL_", "libnccl", "librccl") {
		libraries = append(libraries, nccl(environment, loaded))
	}
	if uses("UCX_", "libucp") {
		libraries = append(libraries, ucx(environment, "UCX", "UCX_RC_"))
		for _, transport := range []string{"RC_VERBS", "RC_MLX5", "DC_MLX5"} {
			own := ucx(environment, "UCX "+strings.ToLower(transport), "UCX_"+transport+"_", "UCX_RC_")
			if slices.ContainsFunc(own.Origins, func(origin string) bool { return strings.HasPrefix(origin, "UCX_"+transport) }) {
				libraries = append(libraries, own)
			}
		}
	}
	return libraries
}

// setting parses the first of some variables that is set, or else the default, which is "" if it is not known.
func setting[T any](l *Library, environment map[string]string, names []string, fallback string, parse func(string) (T, bool)) (chosen, byDefault opt.Value[T]) {
	result := &byDefault
	text, origin := fallback, names[len(names)-1]+" is not set; its default is "+fallback
	if fallback == "" {
		origin = names[0] + " is not set; its default is 20 from NCCL 2.23, 18 from 2.14 and 14 before, and the version is not known"
	}
	for _, name := range slices.Backward(names) {
		if value := strings.TrimSpace(environment[name]); value != "" {
			text, origin, result = value, name+"="+value, &chosen
		}
	}
	l.Origins = append(l.Origins, origin)
	value, ok := parse(text)
	if !ok && text != "" {
		l.Problems = append(l.Problems, origin+" is not a value that the setting can take")
	}
	if ok {
		*result = opt.Of(value)
	}
	return chosen, byDefault
}

func nccl(environment map[string]string, loaded []string) Library {
	l := Library{Name: "NCCL", Default: ib.QPSettings{RNRRetry: opt.Of[uint8](ib.EndlessRNRRetry), RNRTimer: opt.Of(ib.RNRTimer(12))}}
	l.Chosen.AckTimeout, l.Default.AckTimeout = setting(&l, environment, []string{"NCCL_IB_TIMEOUT"}, ncclDefaultTimeout(loaded), func(text string) (ib.AckTimeout, bool) {
		n, err := strconv.ParseUint(text, 0, 32)
		if n > uint64(ib.MaxAckTimeout) { // NCCL's manual calls these infinite too
			n = 0
		}
		return ib.AckTimeout(n), err == nil
	})
	l.Chosen.RetryCount, l.Default.RetryCount = setting(&l, environment, []string{"NCCL_IB_RETRY_CNT"}, "7", func(text string) (uint8, bool) {
		n, err := strconv.ParseUint(text, 0, 8)
		return uint8(n), err == nil && n <= ib.MaxRetryCount
	})
	l.Origins = append(l.Origins, "the RNR settings are fixed in NCCL")
	return l
}

// ncclDefaultTimeout goes by a file name such as libnccl.so.2.23.4.
func ncclDefaultTimeout(loaded []string) string {
	for _, file := range loaded {
		var minor int
		switch _, err := fmt.Sscanf(file, "libnccl.so.2.%d", &minor); {
		case err != nil:
		case minor >= 23:
			return "20"
		case minor >= 14:
			return "18"
		default:
			return "14"
		}
	}
	return ""
}

func ucx(environment map[string]string, name string, prefixes ...string) Library {
	l := Library{Name: name}
	names := func(suffix string) (all []string) {
		for _, prefix := range prefixes {
			all = append(all, prefix+suffix)
		}
		return all
	}
	l.Chosen.AckTimeout, l.Default.AckTimeout = setting(&l, environment, names("TIMEOUT"), "1s", ucxAckTimeout)
	l.Chosen.RetryCount, l.Default.RetryCount = setting(&l, environment, names("RETRY_COUNT"), "7", ucxCount)
	l.Chosen.RNRTimer, l.Default.RNRTimer = setting(&l, environment, names("RNR_TIMEOUT"), "1ms", ucxRNRTimer)
	l.Chosen.RNRRetry, l.Default.RNRRetry = setting(&l, environment, names("RNR_RETRY_COUNT"), "7", ucxCount)
	return l
}

// ucxCount caps a count, as UCX does.
func ucxCount(text string) (uint8, bool) {
	n, err := strconv.ParseUint(text, 10, 32)
	if text == "inf" {
		return ib.MaxRetryCount, true
	}
	return uint8(min(n, ib.MaxRetryCount)), err == nil
}

// ucxSeconds reads a time. One without a unit is in seconds.
func ucxSeconds(text string) (float64, bool) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		return seconds, seconds >= 0
	}
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	return d.Seconds(), err == nil && d >= 0
}

// ucxAckTimeout rounds to the nearest exponent. A time too long for the field becomes 0, which is infinite.
func ucxAckTimeout(text string) (ib.AckTimeout, bool) {
	seconds, ok := ucxSeconds(text)
	exponent := math.Round(math.Log2(seconds / 4.096e-6))
	if !ok || exponent > float64(ib.MaxAckTimeout) {
		return 0, ok
	}
	return ib.AckTimeout(max(1, exponent)), true
}

func ucxRNRTimer(text string) (nearest ib.RNRTimer, ok bool) {
	seconds, ok := ucxSeconds(text)
	for code := range ib.MaxRNRTimer + 1 {
		if math.Abs(code.Duration().Seconds()-seconds) < math.Abs(nearest.Duration().Seconds()-seconds) {
			nearest = code
		}
	}
	return nearest, ok
}
