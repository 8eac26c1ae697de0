package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/busq/busq/raft"
)

// The defaults of Config.
const (
	DefaultID          = "n1"
	DefaultData        = "./busq-data"
	DefaultListen      = "127.0.0.1:7420"
	DefaultPeerListen  = "127.0.0.1:7421"
	DefaultMinFreeDisk = 256 << 20
)

// Config describes one node. Its fields follow the flags of busq serve.
type Config struct {
	ID, Data           string
	Listen, PeerListen string
	// Peers is a list such as "n1=a:7421,n2=b:7421", or empty for a lone node.
	Peers           string
	AdvertiseURL    string
	TLSCert, TLSKey string
	Version         string
	CORSOrigins     []string
	// The first of AdminTokens and of ClusterSecrets is presented; all are accepted.
	AdminTokens, ClusterSecrets []string
	// The first of SQSSecrets makes the keys of the SQS API; all are accepted. None means the secret that the
	// cluster keeps under its AdminTokens.
	SQSSecrets []string
	// Broadcasts lets bus messages of scope "all" cross between projects on this node.
	Broadcasts bool
	// MinFreeDisk is in bytes. Zero means that the disk never counts as full.
	MinFreeDisk uint64
	// Logger may be nil.
	Logger *slog.Logger

	// Listener takes the place of Listen, and is closed with the server.
	Listener net.Listener
	// Tune lets a test change the node's disk, clock and network.
	Tune func(*raft.Config)
}

// complete fills in the defaults and checks the fields that package raft does not.
func (c *Config) complete() error {
	c.ID = cmp.Or(c.ID, DefaultID)
	c.Data = cmp.Or(c.Data, DefaultData)
	c.Listen = cmp.Or(c.Listen, DefaultListen)
	c.PeerListen = cmp.Or(c.PeerListen, DefaultPeerListen)
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	if (c.TLSCert == "") != (c.TLSKey == "") {
		return errors.New("--tls-cert and --tls-key go together; give both or neither")
	}
	c.AdvertiseURL = strings.TrimRight(c.AdvertiseURL, "/")
	if c.AdvertiseURL != "" {
		if u, err := url.Parse(c.AdvertiseURL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return fmt.Errorf("--advertise-url %q is not a URL such as https://n1.example.com:7420", c.AdvertiseURL)
		}
	}
	return cmp.Or(c.completeOrigins(), c.checkSecrets())
}

// completeOrigins writes each origin as a browser does, since they are compared as text.
func (c *Config) completeOrigins() error {
	var origins []string
	for _, given := range c.CORSOrigins {
		origin, err := canonicalOrigin(given)
		if err != nil {
			return fmt.Errorf("--cors-origin %q can match no page: %w", given, err)
		}
		origins = append(origins, origin)
	}
	c.CORSOrigins = origins
	if slices.Contains(origins, "*") {
		c.CORSOrigins = nil
	}
	return nil
}

var defaultPorts = map[string]uint64{"http": 80, "https": 443}

func canonicalOrigin(origin string) (string, error) {
	origin = strings.ToLower(strings.TrimSuffix(origin, "/"))
	if origin == "*" {
		return origin, nil
	}
	u, err := url.Parse(origin)
	switch {
	case err != nil || u.Hostname() == "" || origin != u.Scheme+"://"+u.Host:
		return "", errors.New("give an origin such as https://app.example.com, with no path")
	case u.Scheme == "ws" || u.Scheme == "wss" || u.Scheme == "file":
		return "", errors.New("give the scheme that the page is served by, such as https")
	case strings.Contains(u.Host, "*"):
		return "", errors.New("a host takes no wildcard; repeat the flag for each origin")
	case strings.ContainsFunc(u.Host, func(r rune) bool { return r > unicode.MaxASCII }):
		return "", errors.New("write the host as browsers send it, in its xn-- form")
	}
	host := u.Hostname()
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() {
		host = "[" + address.String() + "]"
	}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return "", errors.New("a port is from 1 to 65535")
		}
		if port != defaultPorts[u.Scheme] {
			host += ":" + strconv.FormatUint(port, 10)
		}
	}
	return u.Scheme + "://" + host, nil
}

// url returns the URL at which clients reach a node that listens at an address. A node that listens on every
// interface takes its host from the list of peers, or else from the machine's host name.
func (c *Config) url(address net.Addr, peers []raft.Peer) string {
	if c.AdvertiseURL != "" {
		return c.AdvertiseURL
	}
	host, port, _ := net.SplitHostPort(address.String())
	if net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname()
		if i := slices.IndexFunc(peers, func(p raft.Peer) bool { return p.Name == c.ID }); i >= 0 {
			host, _, _ = net.SplitHostPort(peers[i].Address)
		}
	}
	scheme := "http://"
	if c.TLSCert != "" {
		scheme = "https://"
	}
	return scheme + net.JoinHostPort(cmp.Or(host, "localhost"), port)
}

// tls loads the certificate. It returns nil for a node that serves plain HTTP.
func (c *Config) tls() (*tls.Config, error) {
	if c.TLSCert == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("loading --tls-cert and --tls-key, which must be a PEM certificate and its key: %w", err)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{certificate}}, nil
}
