export CGO_ENABLED := 0
export PATH := $(CURDIR)/.toolchain/bin:$(PATH)

# Tools are pinned here, and stay out of go.mod.
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: build demo test bench lint dist go test-packages clean

build: go
	go build -o bin/rdmascope ./cmd/rdmascope

demo:
	@scripts/install-packages scripts/packages/lab.txt
	@$(MAKE) --no-print-directory build
	bin/rdmascope lab check

test: test-packages
	go test $$(go list ./... | grep -vx rdmascope/test)
	scripts/lab-tests

bench: test-packages
	go test -p 1 -timeout 80m -run '^$$' -bench . -benchtime 1x ./...

lint: go
	go run $(GOLANGCI_LINT) run

dist: go
	packaging/dist

go:
	@scripts/ensure-go

test-packages: go
	@scripts/install-packages scripts/packages/*.txt

clean:
	rm -rf bin dist rdmascope-results
