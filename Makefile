.PHONY: build demo dev test lint

build: ## Build bin/towline.
	go build -o bin/towline ./cmd/towline

demo: build ## Run a spike of example syncs on three local clusters.
	bin/towline dev --demo

dev: build ## Keep those clusters up, for your own workloads.
	bin/towline dev

test: ## Run the unit, Postgres and end-to-end tests.
	go test -race -timeout 20m -parallel 6 ./...

lint:
	golangci-lint run ./...
	go vet ./...
