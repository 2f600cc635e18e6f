package kernel

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// debianSuites are named by their roles, which every full mirror has and which do not go out of date.
var debianSuites = []string{"oldoldstable", "oldstable", "oldstable-backports", "stable", "stable-backports", "testing", "unstable", "experimental"}

const debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"

// otherSuites returns sources for the Debian suites that the host does not use, on the mirror that it does use.
func otherSuites(host []aptIndex) (string, error) {
	i := slices.IndexFunc(host, func(index aptIndex) bool { return index.origin == "Debian" && index.label == "Debian" })
	if i < 0 {
		return "", errors.New("apt's sources name no mirror of Debian, so its other suites were not searched")
	}
	options := "arch=amd64 target=Packages"
	if keyrings := signedBy(host[i].entry); len(keyrings) > 0 {
		// The entry may name the key of its own suite only. With no keyring named, apt uses those that it trusts.
		if exists(debianKeyring) && !slices.Contains(keyrings, debianKeyring) {
			keyrings = append(keyrings, debianKeyring)
		}
		options += " signed-by=" + strings.Join(keyrings, ",")
	}
	var sources strings.Builder
	for _, suite := range debianSuites {
		fmt.Fprintf(&sources, "deb [%s] %s %s main\n", options, host[i].mirror, suite)
	}
	return sources.String(), nil
}

// signedBy returns the keyring files of an entry in apt's sources. Its number counts stanzas in a .sources file, and
// lines in any other.
func signedBy(entry string) []string {
	colon := strings.LastIndexByte(entry, ':')
	number, _ := strconv.Atoi(entry[colon+1:])
	path := entry[:max(colon, 0)]
	content, _ := os.ReadFile(path) // without it, apt's trusted keys serve
	entries := strings.Split(string(content), "\n")
	if strings.HasSuffix(path, ".sources") {
		entries = nil
		for _, fields := range parseStanzas(string(content)) {
			var options string
			for name, value := range fields {
				options += " " + strings.ToLower(name) + "=" + strings.Join(strings.Fields(value), ",")
			}
			entries = append(entries, options)
		}
	}
	if number < 1 || number > len(entries) {
		return nil
	}
	match := regexp.MustCompile(`signed-by=([^\s\]]+)`).FindStringSubmatch(entries[number-1])
	if match == nil {
		return nil
	}
	return slices.DeleteFunc(strings.Split(match[1], ","), func(key string) bool { return !strings.HasPrefix(key, "/") || !exists(key) })
}
