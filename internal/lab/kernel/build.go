package kernel

import (
	"context"
	_ "embed" // for the configuration fragments
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"rdmascope/internal/lab/hosttool"
)

var (
	//go:embed debug.config
	debugConfig string
	//go:embed sanitize.config
	sanitizeConfig string

	gnuMake = hosttool.Tool{Program: "make", Package: "make"}
	cp      = hosttool.Tool{Program: "cp", Package: "coreutils"}
)

// Recipe describes a debug kernel. The zero value is the standard one.
type Recipe struct {
	// Source is the user's tree. Empty means the distribution's source.
	Source   string
	Sanitize bool
	// Detach asks for detachEdits in the user's tree. The distribution's source always gets them.
	Detach bool
	// Variant names a build with Edits or more Config, which is kept apart from the others.
	Variant string
	Edits   []Edit
	Config  string
}

func (r Recipe) name() string {
	name := "standard"
	if r.Source != "" {
		name = "tree-" + digest(r.Source)
	}
	if r.Variant != "" {
		name += "-" + r.Variant
	}
	if r.Sanitize {
		name += "-sanitize"
	}
	return name
}

func (r Recipe) fragment() string {
	if r.Sanitize {
		return debugConfig + sanitizeConfig + r.Config
	}
	return debugConfig + r.Config
}

func (r Recipe) edits() []Edit {
	if r.Source == "" || r.Detach {
		return slices.Concat(detachEdits, r.Edits)
	}
	return r.Edits
}

func (r Recipe) origin() string {
	origin := "debug"
	if r.Sanitize {
		origin += " with KASAN and lockdep"
	}
	if r.Source != "" {
		origin += ", built from " + r.Source
	}
	return origin
}

// stamp changes whenever the recipe would build another kernel from the same source.
func (r Recipe) stamp() string { return digest(r.fragment(), fmt.Sprint(r.edits())) }

func (s Store) compile(ctx context.Context, recipe Recipe, workspace string) (err error) {
	if err := checkBuildTools(); err != nil {
		return err
	}
	source := recipe.Source
	if source == "" {
		if source, err = s.DistributionSource(ctx); err != nil {
			return err
		}
	}
	if err := s.seed(ctx, recipe, workspace); err != nil {
		return err
	}
	s.sayf("copying what changed in %s", source)
	if err := mirror(ctx, source, workspace, recipe.edits()); err != nil {
		return err
	}
	s.sayf("configuring")
	if err := s.configure(ctx, workspace, recipe.fragment()); err != nil {
		return fmt.Errorf("configuring failed: %w\nif the source is not at fault, delete %s and build again", err, workspace)
	}
	// make goes by dates, and would keep a damaged image.
	if image := filepath.Join(workspace, imageInTree); checkImage(image) != nil {
		if err := os.RemoveAll(image); err != nil {
			return err
		}
	}
	progress := newBuildProgress(s.Progress)
	err = gnuMake.Run(ctx, workspace, nil, progress, makeArgs("-j"+strconv.Itoa(runtime.NumCPU()), "bzImage")...)
	progress.finish()
	if err != nil {
		return fmt.Errorf("the build failed: %w\nif the source is not at fault, delete %s and build again", err, workspace)
	}
	return nil
}

// seed starts a new workspace as a copy of the standard one, so that a tree which differs little builds in a minute.
func (s Store) seed(ctx context.Context, recipe Recipe, workspace string) error {
	standard := s.workspace(Recipe{Sanitize: recipe.Sanitize}.name())
	if exists(workspace) || !exists(filepath.Join(standard, imageInTree)) {
		return nil
	}
	s.sayf("starting from the build in %s", standard)
	unlock, err := s.lock(ctx, standard)
	if err != nil {
		return err
	}
	defer unlock()
	draft := workspace + ".partial"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if _, err := cp.Output(ctx, "", "-a", "--reflink=auto", standard, draft); err != nil {
		return err
	}
	return os.Rename(draft, workspace)
}

// makeArgs overrides what a kernel developer may have in the environment.
func makeArgs(args ...string) []string {
	return append([]string{"ARCH=x86", "KBUILD_OUTPUT=", "KCONFIG_CONFIG=.config"}, args...)
}

func (s Store) configure(ctx context.Context, workspace, fragment string) error {
	if _, err := gnuMake.Output(ctx, workspace, makeArgs("tinyconfig")...); err != nil {
		return err
	}
	path := filepath.Join(workspace, ".config")
	tiny, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, append(tiny, fragment...), 0o644); err != nil {
		return err
	}
	if _, err := gnuMake.Output(ctx, workspace, makeArgs("olddefconfig")...); err != nil {
		return err
	}
	result, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	got := ParseConfig(string(result))
	var refused []string
	for option, value := range ParseConfig(fragment) {
		if got[option] != value {
			refused = append(refused, "CONFIG_"+option)
		}
	}
	slices.Sort(refused)
	if len(refused) > 0 {
		s.sayf("warning: this source tree ignored the options %s", strings.Join(refused, ", "))
	}
	return nil
}

func checkBuildTools() error {
	var missing []string
	for _, name := range []string{"make", "gcc", "flex", "bison", "bc"} {
		if _, err := (hosttool.Tool{Program: name}).Path(); err != nil {
			missing = append(missing, name)
		}
	}
	if !exists("/usr/include/gelf.h") {
		missing = append(missing, "libelf-dev")
	}
	if len(missing) > 0 {
		return fmt.Errorf("building a kernel needs more programs: on Debian, run \"apt-get install %s\"", strings.Join(missing, " "))
	}
	return nil
}
