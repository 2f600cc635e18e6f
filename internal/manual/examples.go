package manual

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Place is where an example runs.
type Place string

// The places. An example without one uses made-up names, and runs in a guest that has been given them.
const (
	Host  Place = "host"
	Guest Place = "guest"
)

// Example is a code fence. Words after its language say where it runs and how it ends, as in "sh guest exit=1".
type Example struct {
	// Name is its file and line.
	Name   string
	Script string
	Place  Place
	Status int
}

// ReadExamples finds the examples in a checkout's README.md and docs/.
func ReadExamples(checkout string) (all []Example, err error) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		files, _ := filepath.Glob(filepath.Join(checkout, pattern))
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			examples, err := examplesIn(filepath.Base(file), string(text))
			if err != nil {
				return nil, err
			}
			all = append(all, examples...)
		}
	}
	return all, nil
}

func examplesIn(file, text string) (examples []Example, err error) {
	lines := strings.Split(text, "\n")
	isFence := func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "```") }
	for i := 0; i < len(lines); i++ {
		if !isFence(lines[i]) {
			continue
		}
		example := Example{Name: fmt.Sprintf("%s:%d", file, i+1)}
		length := slices.IndexFunc(lines[i+1:], isFence)
		if length < 0 {
			return nil, fmt.Errorf("%s: the fence has no end", example.Name)
		}
		words := append(strings.Fields(strings.Trim(lines[i], " `")), "")
		for _, word := range words[1:] {
			if status, ok := strings.CutPrefix(word, "exit="); ok {
				example.Status, err = strconv.Atoi(status)
			} else if example.Place = cmp.Or(Place(word), example.Place); !slices.Contains([]Place{"", Host, Guest}, example.Place) {
				err = fmt.Errorf("%q is neither host, guest nor exit=N", word)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", example.Name, err)
			}
		}
		example.Script = scriptOf(words[0], lines[i+1:i+1+length])
		examples, i = append(examples, example), i+1+length
	}
	return examples, nil
}

// scriptOf takes the lines after a prompt, if there are prompts. Without any, a fence of text is output.
func scriptOf(language string, lines []string) string {
	lines = strings.Split(strings.ReplaceAll(strings.Join(lines, "\n"), "\\\n", ""), "\n")
	var typed []string
	for _, line := range lines {
		prompt, command, _ := strings.Cut(strings.TrimSpace(line), " ")
		if prompt == "#" && language == "console" || strings.TrimLeft(prompt, "abcdefghijklmnopqrstuvwxyz") == "$" {
			typed = append(typed, command)
		}
	}
	if typed == nil && language != "text" && language != "console" {
		typed = lines
	}
	return strings.Join(typed, "\n")
}

// Invocations gives the arguments of each rdmascope command in a script, also inside quotes and after "--".
func Invocations(script string) (found [][]string) {
	runners := []string{"sudo", "exec", "time", "timeout", "ssh", "srun", "pdsh", "nsenter", "ip", "if", "until", "while", "then", "do", "!", "run:", "-"}
	for _, words := range splitCommands(script) {
		wrapped := slices.Contains(runners, words[0]) || strings.Contains(words[0], "=")
		for i, word := range words {
			switch {
			case strings.Contains(word, "rdmascope "):
				if len(words) > 1 {
					found = append(found, Invocations(word)...)
				}
			case path.Base(word) == "rdmascope" && (i == 0 || words[i-1] == "--" || wrapped && word == "rdmascope" && i+1 < len(words)):
				found = append(found, words[i+1:])
			}
		}
	}
	return found
}

// splitCommands knows as much of the shell as examples use: quotes, comments, separators and redirections.
func splitCommands(script string) (commands [][]string) {
	var words []string
	var word strings.Builder
	redirected := false
	endWord := func() {
		if word.Len() > 0 {
			if !redirected {
				words = append(words, word.String())
			}
			redirected = false
			word.Reset()
		}
	}
	script = strings.NewReplacer("\\\n", "", " 2>&1", "", " >&2", "", " 2>", " >").Replace(script) + "\n"
	for i := 0; i < len(script); i++ {
		switch c := script[i]; {
		case (c == '\'' || c == '"') && strings.IndexByte(script[i+1:], c) >= 0:
			quoted, _, _ := strings.Cut(script[i+1:], string(c))
			word.WriteString(quoted)
			i += len(quoted) + 1
		case c == '#' && word.Len() == 0:
			i += strings.IndexByte(script[i:], '\n') - 1
		case c == '$' && script[i+1] == '(':
			inner, _, _ := strings.Cut(script[i+2:], ")")
			commands = append(commands, splitCommands(inner)...)
			word.WriteString("1") // good for a number and for a name
			i += len(inner) + 2
		case c == ' ' || c == '\t' || c == '<' || c == '>':
			endWord()
			redirected = redirected || c == '<' || c == '>'
		case strings.IndexByte("\n;|&()", c) >= 0:
			if endWord(); len(words) > 0 {
				commands = append(commands, words)
			}
			words, redirected = nil, false
		default:
			word.WriteByte(c)
		}
	}
	return commands
}
