SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
DEMO_TEXT ?= $(shell go env GOROOT)/src/testdata/Isaac.Newton-Opticks.txt

.PHONY: build test openblas

build: openblas
	CGO_ENABLED=0 go build -o bin/ ./cmd/ngramd
	go build -o bin/ ./cmd/krrbatch

test: openblas
	go test ./...

# Installs a C compiler and OpenBLAS unless a program already links against it.
openblas:
	@echo 'int main(void) { return 0; }' | cc -x c - -lopenblas -o /dev/null 2>/dev/null || \
		{ $(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq --no-install-recommends gcc libc6-dev libopenblas-dev; }
