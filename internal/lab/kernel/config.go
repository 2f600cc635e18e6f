package kernel

import (
	"fmt"
	"strings"
)

// Config maps the options that are set, without their CONFIG_ prefix, to their values.
type Config map[string]string

// ParseConfig reads a .config. Later lines win, as they do for Kconfig.
func ParseConfig(text string) Config {
	config := Config{}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if setting, ok := strings.CutPrefix(line, "CONFIG_"); ok {
			if name, value, ok := strings.Cut(setting, "="); ok {
				config[name] = value
			}
		} else if unset, ok := strings.CutSuffix(line, " is not set"); ok {
			delete(config, strings.TrimPrefix(unset, "# CONFIG_"))
		}
	}
	return config
}

// Need is an option without which a guest is of no use.
type Need struct {
	Option string
	// Module is what to load if the option is modular.
	Module  string
	Purpose string
}

// Meets names the needed options that the kernel lacks, if its configuration is known.
func (k Kernel) Meets(needs []Need) error {
	var lacking strings.Builder
	for _, need := range needs {
		switch value := k.Config[need.Option]; {
		case k.Config == nil, value == "y", value == "m" && k.ModuleRoot != "":
		case value == "m":
			fmt.Fprintf(&lacking, "\n  CONFIG_%s=y (%s): it is a module, and no modules came with this kernel", need.Option, need.Purpose)
		default:
			fmt.Fprintf(&lacking, "\n  CONFIG_%s=y (%s)", need.Option, need.Purpose)
		}
	}
	if lacking.Len() == 0 {
		return nil
	}
	return fmt.Errorf("kernel %s lacks:%s\nbuild it with these, or use \"--kernel debug\" (from your own tree: \"rdmascope lab kernel build --source DIR\")",
		k.Release, lacking.String())
}
