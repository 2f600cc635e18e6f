package snapshot

import (
	"rdmascope/internal/secret"
)

// Masked stands where a memory key was.
const Masked = "masked"

// MaskSecrets masks the credentials in the settings, and in the kernel log, which repeats the kernel's command line.
func (s *Snapshot) MaskSecrets() {
	s.MaskSettings()
	for i := range s.KernelLog {
		s.KernelLog[i].Text = secret.Mask(s.KernelLog[i].Text)
	}
}

// MaskSettings masks the credentials in everything that a user or an administrator may have set: variables, the
// kernel's command line, module parameters, mount options and NVMe attributes.
func (s *Snapshot) MaskSettings() {
	maskValues(s.Host.Environment)
	for _, p := range s.Processes {
		maskValues(p.Environment)
	}
	for _, m := range s.Modules {
		maskValues(m.Parameters)
	}
	for i := range s.Transports {
		t := &s.Transports[i]
		t.Identity, t.Options, t.Address = secret.Mask(t.Identity), secret.Mask(t.Options), secret.Mask(t.Address)
		maskValues(t.Attrs)
	}
	s.Host.Cmdline = secret.Mask(s.Host.Cmdline)
}

func maskValues(settings map[string]string) {
	for name, value := range settings {
		settings[name] = secret.MaskValue(name, value)
	}
}
