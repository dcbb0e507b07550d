package kube

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// Files in the cluster's folder.
const (
	certFile       = "loopback.crt"
	keyFile        = "loopback.key"
	signingKeyFile = "service-accounts.key"
	tokenFile      = "tokens.csv"
)

const credentialLifetime = 365 * 24 * time.Hour

// credentials are made anew for each cluster. One self-signed certificate
// serves both ends of every TLS connection between the cluster's own parts.
type credentials struct {
	adminToken string
	certPEM    []byte
	keyPair    tls.Certificate
}

func writeCredentials(dir string) (credentials, error) {
	certPEM, keyPEM, err := loopbackCertificate()
	if err != nil {
		return credentials{}, err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return credentials{}, err
	}
	token := rand.Text()
	for name, content := range map[string][]byte{
		certFile:       certPEM,
		keyFile:        keyPEM,
		signingKeyFile: signingKey,
		tokenFile:      []byte(token + ",admin,admin,system:masters\n"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return credentials{}, err
		}
	}
	keyPair, err := tls.X509KeyPair(certPEM, keyPEM)
	return credentials{adminToken: token, certPEM: certPEM, keyPair: keyPair}, err
}

func loopbackCertificate() (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "towline-local"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(ServiceIP)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(credentialLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), keyPEM, err
}

func (c credentials) mutualTLS() *tls.Config {
	trusted := x509.NewCertPool()
	trusted.AddCert(c.keyPair.Leaf)
	return &tls.Config{
		Certificates: []tls.Certificate{c.keyPair},
		ClientCAs:    trusted,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}
}
