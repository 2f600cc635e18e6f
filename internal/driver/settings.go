package driver

import (
	"strconv"
	"strings"
)

// Settings is a folder with some of a driver's settings.
type Settings struct {
	// Dir is an absolute path, in which {device}, {port}, {pci} and {netdev} stand for those names.
	Dir string
	// Files are glob patterns within it.
	Files []string
}

// SettingsPatterns gives glob patterns, relative to the root, for every driver's settings of a device. It does not
// go by the device's own driver, which a copy of sysfs without its links does not show.
func SettingsPatterns(device, pci string) []string {
	return settingsPatterns(map[string]string{"{device}": device, "{port}": "*", "{pci}": pci})
}

// NetdevSettingsPatterns is like SettingsPatterns, for the settings of a netdev.
func NetdevSettingsPatterns(netdev string) []string {
	return settingsPatterns(map[string]string{"{netdev}": netdev})
}

func settingsPatterns(names map[string]string) (patterns []string) {
	for _, d := range All() {
		for _, s := range d.Settings {
			if dir, ok := s.expand(names); ok {
				for _, file := range s.Files {
					patterns = append(patterns, strings.TrimPrefix(dir, "/")+"/"+file)
				}
			}
		}
	}
	return patterns
}

// SettingsDirs lists the folders, each with a final slash, that hold a port's settings apart from its netdev's.
// Below them, like ports have files of the same names.
func (d *Driver) SettingsDirs(device, pci string, port uint32) (dirs []string) {
	for _, s := range d.Settings {
		if dir, ok := s.expand(map[string]string{"{device}": device, "{port}": strconv.Itoa(int(port)), "{pci}": pci}); ok {
			dirs = append(dirs, dir+"/")
		}
	}
	return dirs
}

// expand returns false if the folder needs a name that is missing or empty.
func (s Settings) expand(names map[string]string) (string, bool) {
	parts := strings.Split(s.Dir, "/")
	for i, part := range parts {
		if !strings.HasPrefix(part, "{") {
			continue
		}
		if names[part] == "" {
			return "", false
		}
		parts[i] = names[part]
	}
	return strings.Join(parts, "/"), true
}
