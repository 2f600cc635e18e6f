package exporter

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"sync"
)

// maxScrapes is how many may be under way. More are refused, rather than left to pile up behind a slow device.
const maxScrapes = 40

const landingPage = `<!doctype html><title>rdmascope</title><h1>rdmascope</h1><p><a href="metrics">Metrics</a>` + "\n"

var compressors = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return compressor
}}

// Handler serves /metrics, and /healthz, which reads nothing from the kernel.
func (e *Exporter) Handler() http.Handler {
	mux, slots := http.NewServeMux(), make(chan struct{}, maxScrapes)
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, landingPage) })
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			e.scrape(w, r)
		default:
			http.Error(w, "too many scrapes at once", http.StatusServiceUnavailable)
		}
	})
	return mux
}

func (e *Exporter) scrape(w http.ResponseWriter, r *http.Request) {
	text, err := e.Page(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	w.Header().Set("Vary", "Accept-Encoding")
	if !acceptsGzip(r.Header.Get("Accept-Encoding")) {
		_, _ = w.Write(text)
		return
	}
	w.Header().Set("Content-Encoding", "gzip")
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(w)
	_, _ = compressor.Write(text) // a scraper that has gone needs no answer
	_ = compressor.Close()
}

func acceptsGzip(header string) bool {
	for coding := range strings.SplitSeq(strings.ReplaceAll(header, " ", ""), ",") {
		if name, weight, weighted := strings.Cut(coding, ";q="); name == "gzip" {
			return !weighted || strings.Trim(weight, "0.") != ""
		}
	}
	return false
}
