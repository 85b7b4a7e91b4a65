DEMO_TEXT ?= $(shell go env GOROOT)/src/testdata/Isaac.Newton-Opticks.txt
BENCH ?= .
ARCHES ?= amd64 arm64
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

# Property tests repeat. RAPID_SEED=0 draws a fresh seed.
export RAPID_SEED ?= 1

.PHONY: build test demo bench docs dist cross openblas

build: openblas
	CGO_ENABLED=0 go build -o bin/ ./cmd/ngramd
	go build -o bin/ ./cmd/krrbatch

test: openblas
	go test ./...

# Installs a C compiler and OpenBLAS unless a program already links against it.
openblas:
	@echo 'int main(void) { return 0; }' | cc -x c - -lopenblas -o /dev/null 2>/dev/null || \
		packaging/apt-install.sh gcc libc6-dev libopenblas-dev || \
		{ echo "install a C compiler and OpenBLAS, or build without them: make cross PLATFORMS=$$(go env GOOS)-$$(go env GOARCH)" >&2; exit 1; }

demo: build
	@mkdir -p bin/demo
	bin/ngramd train $(DEMO_TEXT) --tokens words --lowercase --stream --order 4 -o bin/demo/opticks.lm
	bin/ngramd next bin/demo/opticks.lm "the rays of" --top 5
	bin/ngramd generate bin/demo/opticks.lm "the rays of" --length 25
	bin/krrbatch text fit $(DEMO_TEXT) --tokens words --lowercase --stream --min-count 3 --centers 1024 --decay 0.5 -o bin/demo/opticks.krr
	bin/krrbatch text next bin/demo/opticks.krr "the rays of" --top 5
	bin/krrbatch text generate bin/demo/opticks.krr "the rays of" --length 25 --temperature 0.8

bench: openblas
	go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 ./bench

# Writes docs/commands.md from the flags. The programs take turns at the file.
docs: openblas
	UPDATE_DOCS=1 go test -p 1 -count 1 -run TestReferenceIsCurrent ./cmd/ngramd ./cmd/krrbatch

# Static archives and Debian packages, in dist/.
dist:
	packaging/dist.sh $(ARCHES)

# Both programs without cgo, in bin/OS-ARCH/.
cross:
	for platform in $(PLATFORMS); do \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath -o bin/$$platform/ ./cmd/ngramd ./cmd/krrbatch || exit; \
	done
