# Installation and release files. Paths are relative to the repository's root.

PREFIX ?= /usr/local
DIST ?= dist
COMMANDS ?= sluice sluice-agent
ARCHES ?= amd64 arm64
ARCH ?= $(shell go env GOARCH)

# The version is the tag, such as v1.2.0, or 1.2.0+3.g1a2b3c4 three commits later.
# Before the first tag it is 0.0.0+<commits>.g<hash>, and without git 0.0.0.
ifeq ($(VERSION),)
override VERSION := $(shell { git describe --tags --match 'v[0-9]*' || \
	{ n=$$(git rev-list --count HEAD) && echo "0.0.0-$$n-g$$(git rev-parse --short HEAD)"; } || echo 0.0.0; } 2>/dev/null | \
	sed -E 's/^v//; s/-([0-9]+)-g/+\1.g/')
endif

# $(call release-build,folder,commands)
release-build = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o "$(1)/" $(addprefix ./cmd/,$(2))

.PHONY: install uninstall dist image-root

install: ## Install sluice and sluice-agent into PREFIX/bin (/usr/local/bin)
	$(call release-build,bin/release,$(COMMANDS))
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 $(addprefix bin/release/,$(COMMANDS)) "$(DESTDIR)$(PREFIX)/bin"

uninstall: ## Remove what install put there
	rm -f $(foreach command,$(COMMANDS),"$(DESTDIR)$(PREFIX)/bin/$(command)")

dist: ## Build an archive and a .deb of each of COMMANDS for each of ARCHES into dist/
	set -e; for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch $(call release-build,bin/release/linux-$$arch,$(COMMANDS)); \
		for command in $(COMMANDS); do \
			deployments/package.sh bin/release/linux-$$arch/$$command '$(VERSION)' $$arch "$(DIST)"; \
		done; \
	done
	cd "$(DIST)" && sha256sum $(addsuffix _$(VERSION)_*,$(COMMANDS)) > SHA256SUMS

# The files of a container image with COMMANDS.
image-root:
	GOOS=linux GOARCH=$(ARCH) $(call release-build,$(DIST)/image/usr/bin,$(COMMANDS))
	mkdir -p "$(DIST)/image/etc" "$(DIST)/empty"
	echo 'sluice:x:65532:65532::/nonexistent:/sbin/nologin' > "$(DIST)/image/etc/passwd"
	echo 'sluice:x:65532:' > "$(DIST)/image/etc/group"
