package web

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/crypto/bcrypt"
)

const (
	// readTimeout drops a client that opens a connection and says nothing.
	readTimeout = 10 * time.Second
	// writeTimeout drops one that does not read its answer.
	writeTimeout = time.Minute
	// idleTimeout is above the longest usual scrape interval.
	idleTimeout = 5 * time.Minute
	// maxRemembered bounds the passwords that are known to be right.
	maxRemembered = 100
)

// Server reads its configuration for every request, so that new passwords and certificates need no restart.
type Server struct {
	path    string
	handler http.Handler
	log     *log.Logger
	secure  bool

	// hashing lets guessed passwords take one CPU at most.
	hashing sync.Mutex

	mutex    sync.Mutex // guards the rest
	accepted map[[sha256.Size]byte]bool
	// paidUntil is when the rate limit will have made up for the requests so far.
	paidUntil time.Time
}

// New checks the configuration at path, which may be empty.
func New(path string, handler http.Handler, logger *log.Logger) (*Server, error) {
	c, err := load(path)
	if err != nil {
		return nil, err
	}
	if c.usesTLS() {
		if _, err := c.tlsConfig(); err != nil {
			return nil, fmt.Errorf("%s: tls_server_config: %w", path, err)
		}
	}
	return &Server{path: path, handler: handler, log: logger, secure: c.usesTLS(), accepted: map[[sha256.Size]byte]bool{}}, nil
}

// Scheme is http or https.
func (s *Server) Scheme() string {
	if s.secure {
		return "https"
	}
	return "http"
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s, ErrorLog: s.log, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if s.secure {
		listener = tls.NewListener(listener, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			c, err := load(s.path)
			if err != nil {
				return nil, err
			}
			return c.tlsConfig()
		}})
	}
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c, err := load(s.path)
	if err == nil && c.usesTLS() && !s.secure {
		err = fmt.Errorf("%s now asks for TLS, which takes a restart", s.path)
	}
	if err != nil {
		s.log.Print(err)
		http.Error(w, "the web configuration cannot be used: see the exporter's log", http.StatusInternalServerError)
		return
	}
	for name, value := range c.HTTP.Headers {
		if value != "" {
			w.Header().Set(name, value)
		}
	}
	switch {
	case !s.admit(c.RateLimit, time.Now()):
		http.Error(w, "too many requests", http.StatusTooManyRequests)
	case len(c.Users) > 0 && !s.authenticate(c.Users, r):
		w.Header().Set("WWW-Authenticate", `Basic realm="rdmascope"`)
		http.Error(w, "unauthorized", http.StatusUnauthorized)
	default:
		s.handler.ServeHTTP(w, r)
	}
}

func (s *Server) admit(limit rateLimit, now time.Time) bool {
	if limit.Interval == 0 {
		return true
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	owed, each := max(0, s.paidUntil.Sub(now)), time.Duration(limit.Interval)
	if float64(owed)/float64(each) > float64(limit.Burst-1) {
		return false
	}
	s.paidUntil = now.Add(owed + each)
	return true
}

func (s *Server) authenticate(users map[string]string, r *http.Request) bool {
	user, password, given := r.BasicAuth()
	if !given {
		return false
	}
	hash, known := users[user]
	if !known {
		for _, hash = range users { // an unknown name must take as long to refuse as a wrong password
			break
		}
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q%q%q", user, hash, password))
	s.mutex.Lock()
	remembered := s.accepted[key]
	s.mutex.Unlock()
	if remembered {
		return known
	}
	s.hashing.Lock()
	right := r.Context().Err() == nil && bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil
	s.hashing.Unlock()
	if !right || !known {
		return false
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.accepted) >= maxRemembered {
		clear(s.accepted)
	}
	s.accepted[key] = true
	return true
}
