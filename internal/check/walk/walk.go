// Package walk is the check that runs seeded random sequences of operations, from several threads and processes.
package walk

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"

	"rdmascope/internal/check"
	"rdmascope/internal/check/evidence"
	"rdmascope/internal/check/result"
	"rdmascope/internal/knownbug"
	"rdmascope/internal/workload/scenario/scratch"
	"rdmascope/internal/workload/walk"
	"rdmascope/internal/workload/walk/sequence"
)

const (
	name        result.Name = "walk"
	defaultTime             = 40 * time.Second
	// currentFile holds the sequence in progress, for when the kernel dies of it.
	currentFile = "walk.current.txt"
)

type options struct {
	flags                *pflag.FlagSet
	walkTime, shrinkTime time.Duration
	// seed is that of the next sequence, so a later round goes on where the last one ended.
	seed       uint64
	replayFile string
	replay     sequence.Sequence
}

// New returns the check.
func New() check.Check {
	o := &options{}
	return check.Check{
		Name: name, Claim: "random sequences of operations, raced from several threads and processes, have only allowed outcomes",
		OnlyByName: true, Races: true, Typical: defaultTime,
		Flags: o.addFlags, Prepare: o.prepare, Inputs: o.inputs, Run: o.run, Handlers: walk.Handlers,
	}
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	o.flags = flags
	flags.Uint64Var(&o.seed, "seed", 1, "walk: the seed `N` of the first sequence; each further one takes the next")
	flags.DurationVar(&o.walkTime, "walk-time", defaultTime, "walk: how long to start new sequences, or to repeat that of --replay")
	flags.DurationVar(&o.shrinkTime, "shrink-time", 30*time.Second, "walk: how long to cut a failing sequence down")
	flags.StringVar(&o.replayFile, "replay", "", "walk: repeat the sequence in this `file` until it fails")
}

func (o *options) prepare(*check.Options) (err error) {
	switch {
	case o.walkTime < 0 || o.shrinkTime < 0:
		return errors.New("--walk-time and --shrink-time cannot be negative")
	case !o.flags.Changed("replay"):
		return nil
	case o.flags.Changed("seed"):
		return errors.New("--replay runs the sequence of a file, so it takes no --seed")
	}
	if o.replay, err = load(o.replayFile); err != nil {
		return fmt.Errorf("--replay %s: %w", o.replayFile, err)
	}
	return nil
}

func load(path string) (sequence.Sequence, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	return sequence.Load(file)
}

func (o *options) inputs() []evidence.Input {
	if o.replayFile == "" {
		return nil
	}
	return []evidence.Input{{Flag: "--replay", Path: o.replayFile}}
}

func (o *options) run(t *check.T, env *check.Env) error {
	sites, err := env.Sites(t)
	if err == nil {
		err = env.SkipIfFatal(t, knownbug.OldRXEErrorPaths)
	}
	if err != nil {
		return err
	}
	r := &runner{t: t, env: env, mayAlter: env.MayDisrupt() && env.Host.IsRoot()}
	if err := o.allowChanges(r); err != nil {
		return err
	}
	sites = check.OncePerPort(sites)
	return errors.Join(o.walk(r, sites), r.endProcesses())
}

func (o *options) allowChanges(r *runner) error {
	const needs = `root and "--disruptive --device DEV", or "rdmascope lab check"`
	switch {
	case r.mayAlter:
		return scratch.Journal(r.env.Journal)
	case o.replay.Alters():
		return check.Skip("the sequence changes the host's devices or network, so it needs " + needs)
	case o.replay == nil:
		r.t.Warnf("no devices or addresses came and went, since that needs %s", needs)
	}
	return nil
}

// walk runs each sequence on each port, until one fails or the time is up.
func (o *options) walk(r *runner, sites []check.Site) error {
	if err := r.connect(sites); err != nil {
		return err
	}
	began, tally := time.Now(), Tally{FirstSeed: o.seed}
	var took time.Duration // without the cutting down
	defer func() { tally.report(r.t, len(sites), took, o.replay != nil) }()
	for ; tally.Sequences == 0 || took < o.walkTime; tally.Sequences++ {
		seed := o.seed
		if o.replay == nil {
			o.seed++
		}
		for _, site := range sites {
			trial := o.trialOn(site, seed, r.mayAlter)
			counts, failed, err := r.run(trial)
			tally.Add(counts)
			took = time.Since(began)
			if err != nil || r.t.Context().Err() != nil {
				return err
			}
			if failed != nil {
				tally.Sequences++
				return r.explain(trial, failed, o.shrinkTime)
			}
		}
	}
	return nil
}

func (o *options) trialOn(site check.Site, seed uint64, mayAlter bool) trial {
	if o.replay != nil {
		return trial{o.replay, site, o.replayFile}
	}
	generate := sequence.Generate
	if site.IsInfiniBand() {
		generate = sequence.GenerateForInfiniBand
	}
	return trial{generate(seed, mayAlter), site, fmt.Sprint("seed ", seed)}
}
