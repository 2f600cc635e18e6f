package exporter

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"
	"pgregory.net/rapid"

	"rdmascope/internal/property"
	"rdmascope/internal/snapshot/snapshottest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// identity writes NAME.crt and NAME.key, which sign themselves.
func identity(t *testing.T, dir, name string) tls.Certificate {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})
	return must(tls.LoadX509KeyPair(write(t, dir, name+".crt", string(cert)), write(t, dir, name+".key", string(key))))
}

// start serves on loopback until the test ends.
func start(t *testing.T, path string) (address string) {
	t.Helper()
	listener, config, e := must(net.Listen("tcp", "127.0.0.1:0")), must(LoadWebConfig(path)), exporterOf(t, snapshottest.Host())
	ended := make(chan error)
	go func() { ended <- e.Serve(t.Context(), listener, config, io.Discard) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return listener.Addr().String()
}

// get gives an empty response if there was none.
func get(url string, settings *tls.Config) http.Response {
	client := http.Client{Transport: &http.Transport{TLSClientConfig: settings, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return http.Response{}
	}
	defer response.Body.Close()
	return *response
}

const serverKeys = "tls_server_config:\n  cert_file: server.crt\n  key_file: server.key\n"

func TestPasswordsFollowTheFile(t *testing.T) {
	dir := t.TempDir()
	users := func(password string) string {
		return "http_server_config: {headers: {X-Frame-Options: deny}}\nbasic_auth_users:\n  ann: " + string(must(bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)))
	}
	address := start(t, write(t, dir, "web.yml", users("one")))
	want := func(credentials string, status int) {
		t.Helper()
		if response := get("http://"+credentials+address, nil); response.StatusCode != status || status == 200 && response.Header.Get("X-Frame-Options") != "deny" {
			t.Errorf("%q: %s %v", credentials, response.Status, response.Header)
		}
	}
	want("ann:one@", 200)
	want("", 401)
	want("ann:two@", 401)
	want("bob:one@", 401)
	write(t, dir, "web.yml", users("two"))
	want("ann:one@", 401)
	want("ann:two@", 200)
	write(t, dir, "web.yml", "basic_auth_user: {}")
	want("ann:two@", 500)
}

func TestClientCertificates(t *testing.T) {
	dir, roots := t.TempDir(), x509.NewCertPool()
	roots.AddCert(identity(t, dir, "server").Leaf)
	scraper, neighbour := identity(t, dir, "scraper"), identity(t, dir, "neighbour")
	write(t, dir, "ca.crt", string(must(os.ReadFile(dir+"/scraper.crt")))+string(must(os.ReadFile(dir+"/neighbour.crt"))))
	address := start(t, write(t, dir, "web.yml", serverKeys+
		"  client_auth_type: RequireAndVerifyClientCert\n  client_ca_file: ca.crt\n  client_allowed_sans: [scraper]\n"))
	as := func(certs ...tls.Certificate) http.Response {
		return get("https://"+address, &tls.Config{RootCAs: roots, ServerName: "server", Certificates: certs})
	}
	if response := as(scraper); response.StatusCode != http.StatusOK || response.ProtoMajor != 2 {
		t.Errorf("the scraper got %q over %s", response.Status, response.Proto)
	}
	for name, response := range map[string]http.Response{
		"none": as(), "another name": as(neighbour), "another signer": as(identity(t, dir, "scraper")), "no TLS": get("http://"+address, nil),
	} {
		if response.StatusCode == http.StatusOK {
			t.Errorf("%s was let in", name)
		}
	}
	roots = x509.NewCertPool()
	roots.AddCert(identity(t, dir, "server").Leaf)
	if as(scraper).StatusCode != http.StatusOK {
		t.Error("a renewed certificate was not picked up")
	}
}

func TestAnEmptyListOfAllowedSANsAdmitsNobody(t *testing.T) {
	dir, roots := t.TempDir(), x509.NewCertPool()
	roots.AddCert(identity(t, dir, "server").Leaf)
	settings := &tls.Config{RootCAs: roots, ServerName: "server", Certificates: []tls.Certificate{identity(t, dir, "scraper")}}
	for sans, admitted := range map[string]bool{"": true, "  client_allowed_sans: []": false} {
		address := start(t, write(t, dir, "web.yml", serverKeys+"  client_auth_type: RequireAndVerifyClientCert\n  client_ca_file: scraper.crt\n"+sans))
		if response := get("https://"+address+"/metrics", settings); (response.StatusCode == http.StatusOK) != admitted {
			t.Errorf("%q: got %q", sans, response.Status)
		}
	}
}

func TestTLSSettingsApply(t *testing.T) {
	dir, roots := t.TempDir(), x509.NewCertPool()
	roots.AddCert(identity(t, dir, "server").Leaf)
	path := write(t, dir, "web.yml", serverKeys+"  min_version: TLS13\n  curve_preferences: [X25519]\nhttp_server_config: {http2: false}")
	url := must(LoadWebConfig(path)).Scheme() + "://" + start(t, path)
	if response := get(url, &tls.Config{RootCAs: roots, ServerName: "server"}); response.StatusCode != http.StatusOK || response.ProtoMajor != 1 {
		t.Errorf("got %q over %s", response.Status, response.Proto)
	}
	if response := get(url, &tls.Config{RootCAs: roots, ServerName: "server", MaxVersion: tls.VersionTLS12}); response.StatusCode != 0 {
		t.Errorf("TLS 1.2 got %q", response.Status)
	}
}

func TestRoutesWithoutAConfiguration(t *testing.T) {
	address := start(t, "")
	for route, want := range map[string]int{"/": 200, "/healthz": 200, "/metrics": 200, "/debug/pprof/": 404} {
		if response := get("http://"+address+route, nil); response.StatusCode != want {
			t.Errorf("%s: %q", route, response.Status)
		}
	}
}

func TestMistakesAreRefused(t *testing.T) {
	dir := t.TempDir()
	identity(t, dir, "server")
	for text, want := range map[string]string{
		"tls_config: {}": "tls_config not found", "basic_auth_users: {ann: plain}": "bcrypt",
		"tls_server_config: {min_version: TLS13}": "needs cert_file", serverKeys + "  min_version: SSL3": "unknown TLS version",
		serverKeys + "  client_ca_file: server.crt": "without a Client Auth Policy", serverKeys + "  client_allowed_sans: [a]": "proves nothing",
		"http_server_config: {headers: {Server: x}}": "can not be configured",
		"rate_limit: {interval: 1s}":                 "burst", "---\n---\nbasic_auth_users: {a: b}": "more than one",
		strings.Repeat("#", maxWebConfigSize+1): "larger than", strings.Repeat("[", 100_000): "depth",
	} {
		if _, err := LoadWebConfig(write(t, dir, "web.yml", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: %v", text, err)
		}
	}
}

func TestRateLimit(t *testing.T) {
	address := start(t, write(t, t.TempDir(), "web.yml", "rate_limit: {interval: 1h, burst: 2}"))
	for i, want := range []int{http.StatusOK, http.StatusOK, http.StatusTooManyRequests} {
		if response := get("http://"+address, nil); response.StatusCode != want {
			t.Errorf("request %d: %q", i, response.Status)
		}
	}
}

func TestAFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	const clean = serverKeys + "rate_limit:\n  interval: 0\n"
	property.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"", "\ufeff", "---\n", "# note\n\n"}).Draw(t, "start") +
			strings.ReplaceAll(clean, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "  \n", "\n\n"}).Draw(t, "line end"))
		if got, err := parseWebConfig(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, must(parseWebConfig(strings.NewReader(clean)))) {
			t.Fatalf("%q: %+v, %v", text, got, err)
		}
	})
}

func FuzzWebConfig(f *testing.F) {
	f.Add(serverKeys + "  curve_preferences: [X25519]\nrate_limit: {interval: 1s, burst: 2}")
	f.Fuzz(func(t *testing.T, text string) {
		if config, err := parseWebConfig(strings.NewReader(text)); (config == nil) == (err == nil) {
			t.Errorf("%+v, %v", config, err)
		}
	})
}
