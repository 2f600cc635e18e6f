package web

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

type tlsServerConfig struct {
	Cert         string   `yaml:"cert"`
	CertFile     string   `yaml:"cert_file"`
	Key          string   `yaml:"key"`
	KeyFile      string   `yaml:"key_file"`
	ClientCA     string   `yaml:"client_ca"`
	ClientCAFile string   `yaml:"client_ca_file"`
	ClientAuth   string   `yaml:"client_auth_type"`
	AllowedSANs  []string `yaml:"client_allowed_sans"`
	MinVersion   string   `yaml:"min_version"`
	MaxVersion   string   `yaml:"max_version"`
	CipherSuites []string `yaml:"cipher_suites"`
	Curves       []string `yaml:"curve_preferences"`
	// PreferServerCipherSuites has no effect in Go.
	PreferServerCipherSuites bool `yaml:"prefer_server_cipher_suites"`
}

// usesTLS is true for half a configuration too, which must fail rather than serve in the clear.
func (c *config) usesTLS() bool { return !reflect.ValueOf(c.TLS).IsZero() }

// pem gives what is inline or in a file, or nothing if neither is set.
func (c *config) pem(key, inline, file string) ([]byte, error) {
	switch {
	case file == "":
		return []byte(inline), nil
	case inline != "":
		return nil, fmt.Errorf("set %s or %[1]s_file, not both", key)
	case !filepath.IsAbs(file):
		file = filepath.Join(c.dir, file)
	}
	text, err := os.ReadFile(file)
	if err == nil && len(text) == 0 {
		err = fmt.Errorf("%s is empty", file)
	}
	return text, err
}

// named looks words up, and adds each that is unknown to errs.
func named[T ~int | ~uint16](errs *[]error, key string, known map[string]T, words ...string) (values []T) {
	for _, word := range words {
		value, ok := known[word]
		if values = append(values, value); !ok {
			*errs = append(*errs, fmt.Errorf("%s: %q is none of %s", key, word, strings.Join(slices.Sorted(maps.Keys(known)), ", ")))
		}
	}
	return values
}

func (c *config) tlsSettings() (*tls.Config, error) {
	versions := map[string]uint16{"TLS10": tls.VersionTLS10, "TLS11": tls.VersionTLS11, "TLS12": tls.VersionTLS12, "TLS13": tls.VersionTLS13}
	policies := map[string]tls.ClientAuthType{
		"NoClientCert": tls.NoClientCert, "RequestClientCert": tls.RequestClientCert,
		"RequireAnyClientCert": tls.RequireAnyClientCert, "RequireClientCert": tls.RequireAnyClientCert,
		"VerifyClientCertIfGiven": tls.VerifyClientCertIfGiven, "RequireAndVerifyClientCert": tls.RequireAndVerifyClientCert,
	}
	curves := map[string]tls.CurveID{
		"CurveP256": tls.CurveP256, "CurveP384": tls.CurveP384, "CurveP521": tls.CurveP521, "X25519": tls.X25519, "X25519MLKEM768": tls.X25519MLKEM768,
	}
	suites := map[string]uint16{}
	for _, suite := range tls.CipherSuites() {
		suites[suite.Name] = suite.ID
	}
	var errs []error
	settings := &tls.Config{
		MinVersion:       named(&errs, "min_version", versions, cmp.Or(c.TLS.MinVersion, "TLS12"))[0],
		MaxVersion:       named(&errs, "max_version", versions, cmp.Or(c.TLS.MaxVersion, "TLS13"))[0],
		ClientAuth:       named(&errs, "client_auth_type", policies, cmp.Or(c.TLS.ClientAuth, "NoClientCert"))[0],
		CipherSuites:     named(&errs, "cipher_suites", suites, c.TLS.CipherSuites...),
		CurvePreferences: named(&errs, "curve_preferences", curves, c.TLS.Curves...),
		NextProtos:       []string{"http/1.1"},
	}
	if c.HTTP.HTTP2 {
		settings.NextProtos = []string{"h2", "http/1.1"}
	}
	if len(errs) == 0 && settings.MinVersion > settings.MaxVersion {
		return nil, errors.New("min_version is above max_version")
	}
	return settings, errors.Join(errs...)
}

// tlsConfig reads the certificates anew.
func (c *config) tlsConfig() (*tls.Config, error) {
	settings, err := c.tlsSettings()
	cert, certErr := c.pem("cert", c.TLS.Cert, c.TLS.CertFile)
	key, keyErr := c.pem("key", c.TLS.Key, c.TLS.KeyFile)
	authorities, caErr := c.pem("client_ca", c.TLS.ClientCA, c.TLS.ClientCAFile)
	if err = errors.Join(err, certErr, keyErr, caErr); err != nil {
		return nil, err
	}
	verifies := settings.ClientAuth >= tls.VerifyClientCertIfGiven
	switch {
	case len(cert) == 0 || len(key) == 0:
		return nil, errors.New("it needs cert_file and key_file, or cert and key")
	case len(authorities) > 0 && settings.ClientAuth == tls.NoClientCert:
		return nil, errors.New("a client CA has no effect without client_auth_type: RequireAndVerifyClientCert")
	case len(c.TLS.AllowedSANs) > 0 && !verifies:
		return nil, errors.New("client_allowed_sans proves nothing without client_auth_type: RequireAndVerifyClientCert")
	case len(c.TLS.AllowedSANs) > 0:
		settings.VerifyConnection = c.checkSANs
	}
	if len(authorities) > 0 {
		if settings.ClientCAs = x509.NewCertPool(); !settings.ClientCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("the client CA holds no PEM certificate")
		}
	}
	pair, err := tls.X509KeyPair(cert, key)
	settings.Certificates = []tls.Certificate{pair}
	return settings, err
}

func (c *config) checkSANs(state tls.ConnectionState) error {
	if len(state.PeerCertificates) == 0 {
		return errors.New("the client gave no certificate")
	}
	cert := state.PeerCertificates[0]
	names := slices.Concat(cert.DNSNames, cert.EmailAddresses)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	for _, uri := range cert.URIs {
		names = append(names, uri.String())
	}
	if !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(c.TLS.AllowedSANs, name) }) {
		return fmt.Errorf("none of the client's names %q is in client_allowed_sans", names)
	}
	return nil
}
