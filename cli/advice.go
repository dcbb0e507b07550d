package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/towline/towline/controlplane/api"
)

// advise adds what to do next.
func advise(err error) error {
	var advice string
	switch status := api.StatusOf(err); {
	case err == nil:
		return nil
	case status == http.StatusUnauthorized:
		advice = "Check TOWLINE_TOKEN or --token: the token may be revoked, or belong to another control plane."
	case status == http.StatusForbidden:
		advice = "An administrator can make a token with the right role and queues: see `towline token create --help`."
	case status >= 300 && status < 400:
		advice = "Redirects are not followed: set TOWLINE_SERVER or --server to the final address, which may start with https://."
	case untrusted(err):
		advice = "If a private authority signed the server's certificate, give its certificate with --ca-file."
	case errors.Is(err, context.DeadlineExceeded):
		advice = "No reply came in time: check the control plane, or raise --request-timeout."
	case status == 0:
		advice = "Check TOWLINE_SERVER or --server, and that the control plane is running."
	default:
		return err
	}
	return fmt.Errorf("%w\n%s", err, advice)
}

// adviseIfMissing adds the command that lists what there is.
func adviseIfMissing(err error, list string) error {
	if api.StatusOf(err) != http.StatusNotFound {
		return err
	}
	return fmt.Errorf("%w\n`towline %s` shows what there is.", err, list) //nolint:staticcheck // a sentence for people
}

func untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

// outcomeUnknown reports whether a write that failed with err may have been made all the same.
func outcomeUnknown(err error) bool {
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" || untrusted(err) {
		return false
	}
	status := api.StatusOf(err)
	return status == 0 || status >= http.StatusInternalServerError
}
