// Package install checks that towline, installed as the manual says, works away from its source.
// Its tests need the build tag "install": see `make test-install`.
package install
