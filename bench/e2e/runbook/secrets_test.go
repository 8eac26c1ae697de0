package runbook

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func newSecret() string { return rand.Text() + rand.Text() }

func TestRotateSecrets(t *testing.T) {
	t.Parallel()
	s := startSite(t, 3)
	issued := s.busq("token", "issue", "billing", "--role", "service")
	oldToken := s.AdminToken
	oldSecret := s.ClusterSecret
	newToken := newSecret()
	newSecret := newSecret()

	s.roll("BUSQ_CLUSTER_SECRET="+oldSecret+","+newSecret, "BUSQ_ADMIN_TOKEN="+oldToken+","+newToken)
	s.push(3)
	s.token = newToken
	s.roll("BUSQ_CLUSTER_SECRET="+newSecret+","+oldSecret, "BUSQ_ADMIN_TOKEN="+newToken+","+oldToken)
	s.roll("BUSQ_CLUSTER_SECRET="+newSecret, "BUSQ_ADMIN_TOKEN="+newToken)
	s.awaitVoters("n1", "n2", "n3")

	for _, node := range s.Nodes {
		s.awaitAnswer(node.URL+"/v1/whoami", oldToken, http.StatusUnauthorized, "")
		for _, unwanted := range []string{oldToken, oldSecret, newToken, newSecret, issued, "the cluster secrets differ"} {
			if strings.Contains(node.Log(), unwanted) {
				t.Errorf("the log of %s has %q", node.ID, unwanted)
			}
		}
	}
	s.token = issued
	s.holds(1, 2, 3)
}

// writeCertificate makes a self-signed certificate for loopback, and has the site trust only that.
func (s *site) writeCertificate(certificatePath, keyPath string) {
	s.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.check(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	s.check(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	s.check(err)
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	s.check(os.WriteFile(certificatePath, public, 0o600))
	s.check(os.WriteFile(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))

	s.trusted = x509.NewCertPool()
	s.trusted.AppendCertsFromPEM(public)
}

func TestHTTPS(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	node := s.Nodes[0]
	certificate := filepath.Join(t.TempDir(), "cert.pem")
	key := filepath.Join(t.TempDir(), "key.pem")
	node.Flags = []string{"--tls-cert", certificate, "--tls-key", key}
	node.URL = "https://" + node.Address

	// The second round renews the certificate.
	for range 2 {
		s.writeCertificate(certificate, key)
		s.check(node.Start())
		s.awaitAnswer(node.URL+"/readyz", "", http.StatusOK, "")
		got, err := s.get(node.URL+"/healthz", "")
		s.check(err)
		if got.httpVersion != 2 {
			t.Fatalf("the protocol is HTTP/%d, want HTTP/2", got.httpVersion)
		}
		s.busq("push", "kept", "1", "--ca-file", certificate)
		s.refused("certificate", "push", "kept", "2")
		s.awaitAnswer("http://"+node.Address+"/healthz", "", http.StatusBadRequest, "HTTPS")
		s.stop(node)
	}
}
