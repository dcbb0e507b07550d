// Package containers runs Postgres and the built image as containers, on Docker or Podman.
// Its tests need the build tag "containers": see `make test-containers`.
package containers
