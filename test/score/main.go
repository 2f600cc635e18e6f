// Command score puts real bugs back into Linux, one at a time, and counts how many of them the checks catch.
// docs/figures/real-bugs.md has the method. "make score" runs it:
//
//	make score SCORE='-likeliest window-pd split-header'
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"rdmascope/internal/lab/kernel"
)

func main() {
	binary := flag.String("binary", "bin/rdmascope", "the `program` to score")
	likeliest := flag.Bool("likeliest", false, "try only the likeliest check of each bug")
	labFlags := flag.String("lab", "", "more `flags` for \"lab check\"")
	jobs := flag.Int("jobs", 2, "how many bugs to try at a time")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *binary, strings.Fields(*labFlags), scorer{likeliestOnly: *likeliest, jobs: *jobs}, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "score:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary string, labFlags []string, s scorer, names []string) error {
	bugs, err := chooseBugs(names)
	if err != nil {
		return err
	}
	image, err := buildKernel(ctx)
	if err != nil {
		return err
	}
	lab, err := openLab("rdmascope-results", binary, image, labFlags)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "score: the runs are kept in", lab.folder)
	s.try = lab.try
	scores, err := s.scoreAll(ctx, bugs)
	if err != nil {
		return err
	}
	return writeScores(os.Stdout, scores)
}

// chooseBugs returns the named bugs, or all of them.
func chooseBugs(names []string) ([]bug, error) {
	all := allBugs()
	if len(names) == 0 {
		return all, nil
	}
	var chosen []bug
	for _, name := range names {
		i := slices.IndexFunc(all, func(b bug) bool { return b.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no bug %q: docs/figures/real-bugs.md lists them", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// buildKernel builds the debug kernel first, as the one with the bugs starts from a copy of that build.
func buildKernel(ctx context.Context) (image string, err error) {
	store, err := kernel.OpenStore(os.Stderr)
	if err != nil {
		return "", err
	}
	if _, err := store.Build(ctx, kernel.Recipe{}); err != nil {
		return "", err
	}
	built, err := store.Build(ctx, recipe(allBugs()))
	return built.Image, err
}
