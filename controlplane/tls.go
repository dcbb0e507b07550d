package controlplane

import (
	"crypto/tls"
	"fmt"
	"os"
	"sync"
	"time"
)

// newTLSConfig is nil without a certificate. A renewed one is served from the next handshake on.
func newTLSConfig(c Config) (*tls.Config, error) {
	if c.TLSCert == "" {
		return nil, nil
	}
	var mu sync.Mutex
	var current *tls.Certificate
	var modified time.Time
	reload := func() error {
		info, err := os.Stat(c.TLSCert)
		if err != nil || info.ModTime().Equal(modified) {
			return err
		}
		pair, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err == nil {
			current, modified = &pair, info.ModTime()
		}
		return err
	}
	if err := reload(); err != nil {
		return nil, fmt.Errorf("read --tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if err := reload(); err != nil {
			c.Logger.Warn("could not read the new certificate, so the old one is served", "error", err)
		}
		return current, nil
	}}, nil
}
