package controlplane_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane"
	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

// issue writes a new self-signed certificate for the loopback address.
func issue(t *testing.T, certFile, keyFile string, at time.Time) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	require.NoError(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	require.NoError(t, os.Chtimes(certFile, at, at))
}

func TestServesTLSAndPicksUpARenewedCertificate(t *testing.T) {
	t.Parallel()
	cert, key := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	flags := []string{"--tls-cert", cert, "--tls-key", key}
	database := pgtest.URL(t)
	require.ErrorContains(t, controlplane.Run(t.Context(), configFor(t, database, flags...)), "--tls-cert")

	issue(t, cert, key, time.Now().Add(-time.Hour))
	r := launch(t, database, flags...)()
	submitTrusting := func(ca string) error {
		client, err := api.NewClient(api.ClientConfig{Server: strings.Replace(r.url, "http", "https", 1), Token: adminToken, CAFile: ca})
		require.NoError(t, err)
		return errOf(client.Submit(t.Context(), spec()))
	}
	require.NoError(t, submitTrusting(cert))
	require.ErrorContains(t, submitTrusting(""), "certificate")
	require.Error(t, r.Ready(t.Context()), "plain HTTP is not served")

	issue(t, cert, key, time.Now())
	require.NoError(t, submitTrusting(cert))
}
