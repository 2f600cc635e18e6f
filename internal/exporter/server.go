package exporter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"reflect"
	"time"

	"github.com/prometheus/exporter-toolkit/web"
	"go.yaml.in/yaml/v2"

	"rdmascope/internal/text"
)

const (
	// readTimeout drops a client that opens a connection and says nothing.
	readTimeout = 10 * time.Second
	// writeTimeout drops one that does not read its answer.
	writeTimeout = time.Minute
	// idleTimeout is above the longest usual scrape interval.
	idleTimeout = 5 * time.Minute
	// maxWebConfigSize leaves room for an inline bundle of every public CA.
	maxWebConfigSize = 1 << 20
)

// WebConfig is a web configuration file of Prometheus's exporter-toolkit, which does TLS, client certificates, passwords,
// headers and the rate limit, and reads the file again for each request. The zero value serves plain HTTP to anyone.
type WebConfig struct {
	path    string
	usesTLS bool
}

// LoadWebConfig checks the file at path, which may be empty.
func LoadWebConfig(path string) (WebConfig, error) {
	if path == "" {
		return WebConfig{}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return WebConfig{}, err
	}
	defer file.Close()
	config, err := parseWebConfig(file)
	if err == nil {
		err = web.Validate(path)
	}
	if err != nil {
		return WebConfig{}, fmt.Errorf("%s: %w", path, err)
	}
	return WebConfig{path: path, usesTLS: config.TLSConfig.IsEnabled()}, nil
}

// parseWebConfig refuses the mistakes that the toolkit would accept in silence, most of which leave the metrics open.
func parseWebConfig(r io.Reader) (*web.Config, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxWebConfigSize+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxWebConfigSize {
		return nil, fmt.Errorf("it is larger than %s", text.Size(maxWebConfigSize))
	}
	var config, second web.Config
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.SetStrict(true)
	for _, document := range []*web.Config{&config, &second} {
		err := decoder.Decode(document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
	}
	tls, limit := &config.TLSConfig, config.RateLimiterConfig
	verifiesClients := tls.ClientAuth == "RequireAndVerifyClientCert" || tls.ClientAuth == "VerifyClientCertIfGiven"
	switch {
	case !reflect.ValueOf(second).IsZero():
		return nil, errors.New("it holds more than one YAML document, and only the first would count")
	case !tls.IsEnabled() && !reflect.ValueOf(*tls).IsZero():
		return nil, errors.New("tls_server_config needs cert_file and key_file, or cert and key")
	case len(tls.ClientAllowedSans) > 0 && !verifiesClients:
		return nil, errors.New("client_allowed_sans proves nothing without client_auth_type: RequireAndVerifyClientCert")
	case limit.Interval < 0 || limit.Interval > 0 && limit.Burst < 1:
		return nil, errors.New("rate_limit needs an interval above 0 and a burst of at least 1")
	}
	return &config, nil
}

// Scheme is http or https.
func (c WebConfig) Scheme() string {
	if c.usesTLS {
		return "https"
	}
	return "http"
}

// Serve answers on listener until ctx ends. Failed handshakes and a configuration that has become invalid go to log.
func (e *Exporter) Serve(ctx context.Context, listener net.Listener, config WebConfig, log io.Writer) error {
	server := &http.Server{Handler: e.Handler(), ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	if err := web.Serve(listener, server, &web.FlagConfig{WebConfigFile: &config.path}, logger); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
