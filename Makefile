# Variables reach the recipes through the environment, so a path may contain any character.
SUITE ?=
OUT ?=
ARGS ?=
BASE ?= main
export SUITE OUT BASE OLD NEW
export CGO_ENABLED = 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

COMMIT := $(shell git describe --always --dirty --abbrev=12 --exclude='*' 2>/dev/null)
BUILD := go build -buildvcs=false -ldflags=-X=github.com/poolbench/poolbench/internal/exec/provenance.commit=$(COMMIT)
POOLBENCH := bin/poolbench$(shell go env GOEXE)
RUN_ARGUMENTS = $${SUITE:+"$$SUITE"} $${OUT:+--out "$$OUT"}

.PHONY: bench build stat regress test test-e2e lint soak dist results publish

bench: build ## Benchmark the pools: [SUITE=quick] [OUT=DIR] [ARGS=...]
	@$(POOLBENCH) run $(RUN_ARGUMENTS) $(ARGS)

build: ## Build bin/poolbench
	@$(BUILD) -o $(POOLBENCH) ./cmd/poolbench

stat: ## Run benchstat on the latest run, on OUT=DIR, or on OLD=DIR NEW=DIR
	@scripts/stat.sh $(ARGS)

regress: build ## Compare the working tree with BASE=main
	@$(POOLBENCH) regress --base "$$BASE" $(RUN_ARGUMENTS) $(ARGS)

# Most of the time of a first make test goes to the compiler and the linker. These settings
# cut their CPU time by about 30%, and change neither their output nor the tests' environment.
TOOLEXEC := -toolexec 'env GOGC=400 GOMAXPROCS=1'
# Many tests only wait, so more of them run at once than there are cores.
# go test would repeat the vet checks of lint on every dependency.
GO_TEST := go test $(TOOLEXEC) -vet=off -p 4 -parallel 6 -timeout 20m
# The race detector needs cgo, and so a C compiler.
GO_TEST_RACE := $(if $(shell command -v "$$(go env CC)"),CGO_ENABLED=1 $(GO_TEST) -race -short -gcflags=all=-dwarf=false,echo "no C compiler, so skipped the race detector on")

test: ## Run the tests of each package, and those of the pools again with the race detector
	$(GO_TEST) ./...
	$(GO_TEST_RACE) -cpu 2 ./impls/...

# Building first fills the build cache for the tests that run the go command.
test-e2e: ## Run the tests that start the program, git or a browser, and all concurrent code with the race detector
	go build $(TOOLEXEC) ./harness
	$(GO_TEST) -tags e2e $$(grep -rl --include='*_test.go' '^//go:build e2e' . | sed 's,/[^/]*$$,,' | sort -ru)
	@command -v chromium >/dev/null || echo "skipped the browser test of the report: chromium is not on the PATH"
	$(GO_TEST_RACE) -cpu 1,16 ./impls/...
	$(GO_TEST_RACE) -cpu 1,2,16 ./internal/exec/runner ./internal/timer ./internal/job/explain ./internal/catalog/...
	$(GO_TEST_RACE) -tags e2e ./harness ./internal/exec/subprocess

lint: ## Run gofmt, go vet, golangci-lint and actionlint
	test -z "$$(gofmt -l .)" || { gofmt -d .; exit 1; }
	go vet -tags e2e ./...
	GOOS=darwin go vet ./cmd/... ./internal/exec/proc
	GOOS=windows go vet ./cmd/... ./internal/exec/proc
	go tool -modfile=scripts/lint/go.mod golangci-lint run ./...
	scripts/lint-hook.sh
	go tool -modfile=scripts/actionlint/go.mod actionlint

soak: ## Stress the stealing pool for ten minutes under the race detector
	CGO_ENABLED=1 go test -race -v -timeout 20m -run '^TestStress$$' ./impls/stealing -soak 10m

dist: ## Package the program for Linux, macOS and Windows into dist/
	scripts/dist.sh $(BUILD)

results: build ## Repeat the published runs, which takes hours, or only that of SUITE=NAME
	scripts/results.sh $${SUITE:+"$$SUITE"}
	$(MAKE) publish

publish: ## Rebuild the reports in results/, and the figures that pages quote from them
	go run ./internal/render/publish
