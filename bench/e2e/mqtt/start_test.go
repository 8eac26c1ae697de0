package mqtt

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha512"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func TestABadSettingStopsTheCommandAtItsStart(t *testing.T) {
	s := newSite(t)
	s.configureBroker()
	s.wantExit(2, "at least one --in or --out")
	s.wantExit(2, "must start with tcp://", "--in", "a", "--broker", "http://127.0.0.1:1")
	s.wantExit(2, "'#' may only be the last level", "--in", "a/#/b")
	s.wantExit(2, "a segment may only contain", "--out", "a/b")
	s.wantExit(2, "need TLS", "--in", "a", "--broker-ca-file", "ca.pem")
	s.wantExit(2, "holds no PEM", "--in", "a", "--broker", "tls://"+s.broker.Address, "--broker-ca-file", s.write("ca", "x"))
	log := s.wantExit(2, "BUSQ_MQTT_PASSWORD", "--in", "a", "--broker", "tcp://me:hunter2@"+s.broker.Address)
	if strings.Contains(log, "hunter2") {
		t.Error("the password was shown:", log)
	}

	viewer := s.run("token", "issue", "screen", "--role", "viewer")
	s.token = s.run("token", "issue", "bridge", "--role", "device", "--send", "plant.>", "--receive", "set.>")
	s.wantExit(4, "may not send to other.*", "--in", "other/+")
	s.wantExit(4, "may not receive", "--out", "other.>")
	s.token = viewer
	s.wantExit(4, "may not use queues", "--in", "a")
	s.token = "wrong"
	s.wantExit(4, "unauthorized", "--in", "a")
}

func TestAnUnreachableBrokerAndClusterAreWaitedFor(t *testing.T) {
	s := newSite(t)
	s.configureBroker()
	s.token = s.run("token", "issue", "bridge", "--role", "device", "--send", "plant.>", "--receive", "set.>")
	s.node.Kill()
	bridge := s.launch("--in", "plant/#", "--out", "set.>", "--retry-for", "0")
	s.awaitLog(bridge, `"failing, and trying again" flow=in peer=busq`, 1)
	s.check(s.node.Restart(s.ctx))
	s.awaitLog(bridge, `"failing, and trying again" flow=in peer=broker`, 1)
	s.check(s.broker.Start(s.ctx))
	s.awaitLog(bridge, "protocol=5", 1)
	// The filter also matches the topic plant, to whose subject the token may not send.
	s.publish("plant", "1", "plant/a", "2")
	s.equal(s.takeThrough("plant/end"), []string{"2"})
	s.awaitCount("in", "dropped", 1)
	s.check(bridge.Terminate(s.ctx))
}

func TestAPasswordLogsInAndIsNeverShown(t *testing.T) {
	const password = "open, sesame"
	s := newSite(t)
	salt := "twelve bytes"
	hash := sha512.Sum512([]byte(password + salt))
	encode := base64.StdEncoding.EncodeToString
	s.startBroker("allow_anonymous false", "password_file "+s.write("users", "me:$6$"+encode([]byte(salt))+"$"+encode(hash[:])+"\n"))
	for _, protocol := range []string{"5", "3.1.1"} {
		s.flags = []string{"--protocol", protocol, "--user", "me"}
		s.variables = []string{"BUSQ_MQTT_PASSWORD=wrong sesame"}
		logs := s.wantExit(4, "refused the login", "--in", "a") + s.wantExit(4, "refused the login", "--out", "a")
		s.variables = []string{"BUSQ_MQTT_PASSWORD_FILE=" + s.write("password", password+"\n")}
		bridge := s.bridge("--in", "a")
		s.check(bridge.Terminate(s.ctx))
		if strings.Contains(logs+bridge.Log(), "sesame") {
			t.Error("the password was shown:", logs, bridge.Log())
		}
	}
}

// selfSigned writes a certificate for 127.0.0.1 that is its own authority, and its key.
func (s *site) selfSigned(name string) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.check(err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	s.check(err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	s.check(err)
	certFile = s.write(name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	keyFile = s.write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})))
	return certFile, keyFile
}

func TestTLSWithAnOwnAuthorityAndAClientCertificate(t *testing.T) {
	s := newSite(t)
	brokerCert, brokerKey := s.selfSigned("broker")
	bridgeCert, bridgeKey := s.selfSigned("bridge")
	s.startBroker("certfile "+brokerCert, "keyfile "+brokerKey, "cafile "+bridgeCert, "require_certificate true")
	for _, protocol := range []string{"5", "3.1.1"} {
		s.flags = []string{"--protocol", protocol, "--broker", "tls://" + s.broker.Address}
		s.wantExit(4, "certificate is not trusted", "--in", "a")
		s.flags = append(s.flags, "--broker-ca-file", brokerCert)
		s.wantExit(4, "check --broker-cert-file", "--in", "a")

		// A second bridge publishes what the first one hears.
		s.flags = append(s.flags, "--broker-cert-file", bridgeCert, "--broker-key-file", bridgeKey)
		in := s.bridge("--in", "secret/#", "--project", "other")
		out := s.bridge("--out", "secret.>", "--metrics-listen", "")
		_, err := s.busq.Push(s.ctx, "secret.a", 42, client.PushOptions{Expiry: time.Hour})
		s.check(err)
		var message wire.Message
		s.check(json.Unmarshal([]byte(s.run("take", "secret.a", "--project", "other", "--wait", "60s", "--json")), &message))
		s.equal(string(message.Payload), "42")
		// Only MQTT 5 carries an expiry.
		s.equal(time.Until(message.ExpiresAt.Time) > 50*time.Minute, protocol == "5")
		s.check(in.Terminate(s.ctx))
		s.check(out.Terminate(s.ctx))
	}
}
