package cli

import "testing"

func TestRepeatedKernelFlagsAddUpOnlyForPackages(t *testing.T) {
	for want, values := range map[string][]string{
		"a.deb,b.deb,c.deb": {"a.deb", "b.deb,c.deb"},
		"6.12":              {"a.deb", "6.12"},
		"a.rpm":             {"debug", "a.rpm"},
	} {
		var spec kernelSpec
		for _, value := range values {
			if err := spec.Set(value); err != nil {
				t.Fatal(err)
			}
		}
		if spec.String() != want {
			t.Errorf("%q gave %q", values, spec.String())
		}
	}
}
