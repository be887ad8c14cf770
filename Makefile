# A target's `## text` is its line in `make help`. Other folders add targets in *.mk files.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := help
.NOTPARALLEL:

FUZZTIME ?= 10s
# Property tests draw the same cases each time. With 0 they draw new ones.
export RAPID_SEED ?= 1

# The folder that Go's os.UserCacheDir gives, where deployments/local keeps its jars.
ifeq ($(shell uname),Darwin)
CACHE := $(HOME)/Library/Caches/sluice
else
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sluice
endif
export PATH := $(PATH):/usr/sbin:/sbin:$(CACHE)/bin

LINTER_VERSION := v2.15.0
LINTER_DIR := $(CACHE)/golangci-lint-$(LINTER_VERSION)

# The tags that keep long runs out of `make test`, so that the linter still sees their files.
TAGS = $(shell grep -rhE --include='*.go' '^//go:build ' . | cut -d' ' -f2- | grep -oE '[a-z0-9_]+' | \
	grep -vxE 'linux|darwin|windows|unix|race|cgo|ignore' | sort -u | paste -sd, -)

.PHONY: help build demo test test-unit test-e2e programs lint fuzz stack stack-down

help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | awk -F'\t' '{printf "  %-12s %s\n", $$1, $$2}'

build: ## Build the static binaries bin/sluice and bin/sluice-agent
	$(call release-build,bin,$(COMMANDS))

demo: ## Ship a log through an embedded broker into a local directory; needs only Go
	$(call release-build,bin,sluice)
	bin/sluice demo

# The tests on real servers mostly wait, so more of them run at once than there are cores.
TEST_E2E := go test -p 1 -parallel 8 -count=1 -timeout 20m ./e2e/...

# The formats' tests only compute, so they take the time that those on real servers leave.
test: programs ## Install what the tests need, then run them all, on real Kafka and HDFS too
	go test -race -count=1 -timeout 10m $$(go list ./... | grep -vE '^sluice/(e2e/|sinks/format)')
	nice -n 19 go test -race -count=1 -timeout 40m ./sinks/format/... & formats=$$!; \
		status=0; $(TEST_E2E) || status=$$?; wait $$formats; exit $$status

test-unit: programs ## Run the quick tests, with the race detector
	go test -race -count=1 -timeout 10m $$(go list ./... | grep -v '^sluice/e2e/')

test-e2e: programs ## Run the tests on real servers, one package at a time
	$(TEST_E2E)

programs: ## Install the system programs that tests need, or name them
	@deployments/local/install-programs.sh '$(CACHE)' $(wildcard deployments/*/needs.txt e2e/*/needs.txt)

lint: ## Compile, vet and lint every file, under every build tag
	@test -x '$(LINTER_DIR)/golangci-lint' || { echo 'Installing golangci-lint $(LINTER_VERSION), once.'; \
		GOBIN='$(LINTER_DIR)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION); }
	go build -tags '$(TAGS)' ./...
	go vet -tags '$(TAGS)' ./...
	'$(LINTER_DIR)/golangci-lint' run --allow-serial-runners --build-tags '$(TAGS)' ./...

fuzz: ## Run every fuzzer for FUZZTIME (10s)
	@grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | while IFS=: read -r file func; do \
		echo "$${func#func } in $${file%/*}"; \
		go test -run '^$$' -fuzz "^$${func#func }$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x "$${file%/*}"; \
	done

stack: ## Start real Kafka on port 9092, HDFS on 8020 and a Hive metastore on 9083, and print the variables to use
	@go run ./deployments/local/stack up

stack-down: ## Stop them and delete their data
	@go run ./deployments/local/stack down

-include $(wildcard deployments/*.mk e2e/*/*.mk)
