.PHONY: build demo dev image push release test test-containers test-kubelet test-install chaos recovery bench lint

VERSION ?= $(shell git describe --tags --dirty 2>/dev/null || echo dev-$$(git describe --always --dirty 2>/dev/null || echo unknown))
ARCH ?= amd64,arm64
# Go compiles every dependency again for each set of settings. These are those of deploy/release/binary.go,
# so that the program, the image, the linters and the suites outside `make test` share one compilation.
as-released = CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -trimpath -tags=timetzdata,bench,containers,install"
package = $(as-released) go run ./deploy/release/build --version '$(VERSION)'
# `make lint` runs vet. Here it would analyse every dependency a second time.
suite = $(as-released) go test -vet off -count 1

build: ## Build bin/towline.
	$(as-released) go build -o bin/towline ./cmd/towline

demo: build ## Run a spike of example syncs on three local clusters.
	bin/towline dev --demo

dev: build ## Keep those clusters up, for your own workloads.
	bin/towline dev

image: ## Write the container image to dist/towline-image.tar. Needs no container engine.
	$(package) image

push: ## Push the image, as in: make push REPOSITORY=registry.example.com/towline
	$(package) push --repository '$(REPOSITORY)' --arch '$(ARCH)'

release: ## Write archives for Linux and macOS, and their checksums, to dist/. PLATFORMS=linux/amd64 picks some.
	$(package) archives $(PLATFORMS)

test: ## Run the unit, Postgres and end-to-end tests.
	@.ci/check-programs
	go test -race -timeout 20m -parallel 6 ./...

test-containers: ## Run Postgres and the image as containers, on Docker or Podman.
	$(suite) -timeout 20m ./e2e/containers

test-kubelet: ## Run the agent from its chart on a real kubelet, and on the simulated one. Needs Linux and root.
	$(suite) -timeout 20m ./e2e/kubelet

test-install: ## Run the demo from a release archive, and from a clone.
	$(suite) -timeout 30m ./e2e/install

chaos: ## Run 10,000 workloads through 200 faults, in 10 to 20 minutes. SEED=n repeats a run's workloads and faults.
	$(suite) ./e2e/chaos -v -artifacts -timeout 60m -run ThroughChaos -workloads 10000 -faults 200 -rate 20 -seed $(or $(SEED),0)

recovery: ## Measure how long work takes to flow again after an agent, a cluster or Postgres dies.
	$(suite) ./e2e/chaos -run '^$$' -bench Recovery -benchtime 1x -count 3 -timeout 30m

bench: ## Run the benchmarks, one at a time, on an idle machine. BENCH=Burst picks some.
	$(suite) -v -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -p 1 -timeout 2h ./e2e/bench/cluster ./e2e/bench/control

lint:
	$(as-released) golangci-lint run --build-tags timetzdata ./...
	$(as-released) go vet ./...
