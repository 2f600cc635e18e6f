// Package web serves HTTP as a web configuration file of Prometheus's exporter-toolkit says: TLS, client certificates,
// passwords, headers and a rate limit. A key that it does not know is an error, never ignored.
package web

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/bcrypt"
)

// maxConfigSize leaves room for an inline bundle of every public CA.
const maxConfigSize = 1 << 20

type config struct {
	TLS       tlsServerConfig   `yaml:"tls_server_config"`
	HTTP      httpServerConfig  `yaml:"http_server_config"`
	Users     map[string]string `yaml:"basic_auth_users"`
	RateLimit rateLimit         `yaml:"rate_limit"`

	// dir is what relative paths start from.
	dir string
}

type httpServerConfig struct {
	HTTP2   bool              `yaml:"http2"`
	Headers map[string]string `yaml:"headers"`
}

type rateLimit struct {
	Interval interval `yaml:"interval"`
	Burst    int      `yaml:"burst"`
}

// interval is a duration that may be a bare 0.
type interval time.Duration

func (i *interval) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(string(text))
	*i = interval(d)
	return err
}

// load reads the file at path. Without one, everything is off.
func load(path string) (*config, error) {
	if path == "" {
		return &config{}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigSize+1))
	if err != nil {
		return nil, err
	}
	c, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c.dir = filepath.Dir(path)
	return c, nil
}

func parse(text []byte) (*config, error) {
	if len(text) > maxConfigSize {
		return nil, errors.New("it is larger than 1 MiB")
	}
	c := &config{HTTP: httpServerConfig{HTTP2: true}}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(c); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// Passwords in a second document would otherwise be dropped without a word.
	var more map[string]yaml.Node
	if err := decoder.Decode(&more); len(more) > 0 || err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New("it holds more than one YAML document")
	}
	for user, hash := range c.Users {
		if _, err := bcrypt.Cost([]byte(hash)); err != nil {
			return nil, fmt.Errorf(`basic_auth_users: the password of %q is no bcrypt hash: make one with "htpasswd -nBC 10"`, user)
		}
	}
	if limit := c.RateLimit; limit.Interval < 0 || limit.Interval > 0 && limit.Burst < 1 {
		return nil, errors.New("rate_limit: it needs an interval above 0 and a burst of at least 1")
	}
	return c, checkHeaders(c.HTTP.Headers)
}

func checkHeaders(headers map[string]string) error {
	allowed := map[string][]string{
		"Content-Security-Policy": nil, "Strict-Transport-Security": nil, "X-XSS-Protection": nil,
		"X-Frame-Options": {"deny", "sameorigin"}, "X-Content-Type-Options": {"nosniff"},
	}
	for name, value := range headers {
		switch values, ok := allowed[name]; {
		case !ok:
			return fmt.Errorf("headers: %q cannot be set", name)
		case values != nil && value != "" && !slices.Contains(values, value):
			return fmt.Errorf("headers: %s takes %s", name, strings.Join(values, " or "))
		}
	}
	return nil
}
