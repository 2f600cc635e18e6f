// Package secret finds credentials in settings and command lines, and masks them. It goes by a setting's name, by the
// place of a password in a URL, and by the well-known forms of tokens. Where it is in doubt, it masks.
package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Masked stands where a secret was.
const Masked = "***"

// IsName reports whether the name of a variable, option or attribute says that its value is a credential.
func IsName(name string) bool {
	// Joining "key" to the word before it makes P_Key one word.
	name = strings.ReplaceAll(strings.ToLower(name), "_key", "key")
	for word := range strings.FieldsFuncSeq(name, func(c rune) bool { return c < 'a' || c > 'z' }) {
		if isSecretWord(word) {
			return true
		}
	}
	return strings.Contains(name, "sig=") // the signature of a shared URL
}

func isSecretWord(word string) bool {
	switch word {
	case "pkey", "pkeys", "qkey", "rkey", "rkeys", "lkey", "mkey", "mkeys", "keymap", "keyboard", "keytable", "bypass":
		return false
	case "pw", "rootpw", "pwd", "psk", "signature", "cookie", "cred", "creds", "jwt":
		return true
	}
	has := func(part string) bool { return strings.Contains(word, part) }
	return slices.ContainsFunc([]string{"secret", "token", "passw", "passphrase", "passcode", "credential", "auth", "key"}, has) ||
		strings.HasSuffix(word, "pass")
}

// tokens are the credentials that can be recognised by their form. Each is a literal start and a pattern for the rest.
var tokens = [...]struct{ start, rest string }{
	{"DHHC-1:", `[\w:+/=]+`}, // NVMe's in-band authentication
	{"NVMeTLSkey-1:", `[\w:+/=]+`},
	{"Authorization:", ` *\w+ +[\w.~+/=-]+`},
	{"Bearer ", `[\w.~+/=-]+`},
	{"eyJ", `[\w-]+\.[\w-]+\.[\w-]*`}, // a JSON web token
	{"BEGIN ", `[A-Z ]*PRIVATE KEY(?s:.*)`},
	{"AKIA", `[A-Z0-9]{16}`}, // AWS
	{"ASIA", `[A-Z0-9]{16}`},
	{"ghp_", `\w{20,}`},
	{"github_pat_", `\w{20,}`},
	{"glpat-", `[\w-]{20,}`},
	{"hf_", `\w{20,}`}, // Hugging Face
	{"sk-", `[\w-]{20,}`},
}

var patterns = sync.OnceValue(func() (p struct{ option, token, iscsi, login *regexp.Regexp }) {
	// The name in name=value, "name": value and --name value.
	p.option = regexp.MustCompile(`([\w.-]+)=|"([\w.-]+)"\s*:\s*|(?:^|\s)--([\w-]+)\s+`)
	var alternatives []string
	for _, t := range tokens {
		alternatives = append(alternatives, regexp.QuoteMeta(t.start)+t.rest)
	}
	p.token = regexp.MustCompile(`\b(?:` + strings.Join(alternatives, "|") + `)`)
	// dracut's netroot=iscsi:USER:PASSWORD@SERVER.
	p.iscsi = regexp.MustCompile(`\b(iscsi:)[^\s/]\S*@`)
	// USER:PASSWORD@HOST without a scheme.
	p.login = regexp.MustCompile(`(^|[\s,;=])[^\s,;=:@/]*:(?:[^\s/]|/[^\s/])\S*@`)
	return p
})

// Mask masks the credentials in free text, such as a command line or a list of mount options. It runs a pattern only
// on text that could match it, because whole kernel logs pass through here.
func Mask(text string) string {
	for _, t := range tokens {
		if strings.Contains(text, t.start) {
			text = patterns().token.ReplaceAllString(text, Masked)
			break
		}
	}
	text = maskURLs(text)
	if strings.Contains(text, "iscsi:") {
		text = patterns().iscsi.ReplaceAllString(text, "${1}"+Masked+"@")
	}
	if (strings.ContainsAny(text, `="`) || strings.Contains(text, "--")) && IsName(text) {
		text = maskOptions(text)
	}
	return text
}

// MaskValue masks the value of a setting: all of it if the name is a credential's, and otherwise the credentials in it.
func MaskValue(name, value string) string {
	if value != "" && IsName(name) {
		return Masked
	}
	value = Mask(value)
	if !strings.Contains(value, "@") {
		return value
	}
	// Free text is not searched for a login, because crashkernel=1G-:128M@16M and Lustre's addresses look like one.
	return patterns().login.ReplaceAllString(value, "${1}"+Masked+"@")
}

// maskURLs masks the user and password of each URL in a text. The user goes too, because a token often stands there.
func maskURLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	parts := strings.Split(text, "://")
	for i := 1; i < len(parts); i++ {
		url := parts[i]
		if end := strings.IndexFunc(url, unicode.IsSpace); end >= 0 {
			url = url[:end]
		}
		// People leave "@" and "/" in a password unescaped, so net/url would end it too early or refuse the URL.
		if authority, _, _ := strings.Cut(url, "/"); !strings.Contains(authority, ":") {
			url = authority
		}
		if at := strings.LastIndexByte(url, '@'); at >= 0 {
			parts[i] = Masked + parts[i][at:]
		}
	}
	return strings.Join(parts, "://")
}

// maskOptions masks the value of each option whose name is a credential's.
func maskOptions(text string) string {
	var out strings.Builder
	done := 0
	for _, at := range patterns().option.FindAllStringSubmatchIndex(text, -1) {
		start := at[1]
		if start <= done || !IsName(text[at[0]:start]) {
			continue
		}
		// The kernel also takes a whole parameter in quotes.
		inQuotes := at[2] > 0 && text[at[2]-1] == '"'
		if length := valueLength(text[start:], inQuotes); length > 0 {
			out.WriteString(text[done:start] + Masked)
			done = start + length
		}
	}
	return out.String() + text[done:]
}

// valueLength measures the value at the start of text. A password can hold a comma, so only white space or another
// name=value ends one that is not in quotes.
func valueLength(text string, inQuotes bool) int {
	if strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		for i := 1; i < len(text); i++ {
			if text[i] == text[0] && text[i-1] != '\\' {
				return i + 1
			}
		}
		return len(text)
	}
	if end := strings.IndexByte(text, '"'); inQuotes && end >= 0 {
		return end
	}
	for i, c := range text {
		if unicode.IsSpace(c) || strings.ContainsRune(",&;", c) && startsWithOption(text[i+1:]) {
			return i
		}
	}
	return len(text)
}

// startsWithOption reports whether text starts with name=.
func startsWithOption(text string) bool {
	rest := strings.TrimLeftFunc(text, func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune("_.-", c) })
	return len(rest) < len(text) && strings.HasPrefix(rest, "=")
}
