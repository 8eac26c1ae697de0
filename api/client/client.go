// Package client is the Go client for busq.
//
// A Client is given the URLs of several nodes and hides the loss of any one. It repeats a call only when that is
// safe: pushes and locks carry idempotency keys of its own, while a take, a send or a purge that may have been
// applied ends in [ErrOutcomeUnknown], and a bus request is sent once at most.
//
// A payload is any value that encodes as JSON. A [jsontext.Value] or an encoding/json RawMessage is sent byte for
// byte, and payloads arrive in the same way. A queue also takes [Bytes], which [Message.Bytes] gives back.
//
// Single pushes, locks, deletes, sends, bus requests and their replies share batch calls when they are made at the same time.
// No timer is involved: a call that finds none under way goes at once, and each caller gets the outcome that it would
// have had alone.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/busq/busq/api/wire"
)

const (
	defaultURL          = "http://127.0.0.1:7420"
	defaultRetryFor     = 30 * time.Second
	defaultStallTimeout = 20 * time.Second

	// LongPoll is a wait that stays below the timeouts of common proxies.
	LongPoll = wire.ClientWait
	// MaxBatch is the most messages or receipts that one call may hold or ask for.
	MaxBatch = wire.MaxBatch

	tlsTimeout             = 10 * time.Second
	idleTimeout            = 50 * time.Second
	idleConnectionsPerNode = 1024
	connectionBufferBytes  = 32 << 10
)

// Config says where a cluster is and how to call it.
type Config struct {
	// URLs are the nodes, or a balancer. The default is BUSQ_URL, comma-separated, or else http://127.0.0.1:7420.
	URLs []string
	// Token defaults to BUSQ_TOKEN, or else to what is in the file that BUSQ_TOKEN_FILE names.
	Token string
	// TokenFile, or TokenSource, may take the place of Token. It is read at the start and again after a 401, so a client
	// follows a token that is rotated. TokenSource is called by one goroutine at a time, and must not use this client.
	TokenFile   string
	TokenSource func() (string, error)
	// Project is where an admin or monitor token acts. Other tokens carry their own.
	Project string
	// TLS is for a private certificate authority, or a client certificate.
	TLS *tls.Config
	// RetryFor is how long a call keeps trying after its first failure: 30 s by default, and not at all if negative.
	// A push that got no answer is repeated for at most 8 minutes, because a later repeat could store it twice.
	RetryFor time.Duration
	// NoMerging gives every call an HTTP request of its own.
	NoMerging bool
	// StallTimeout is how long a call may make no progress, past its wait: 20 s by default. A node that answers
	// nothing at all gets half of it. A call that is moving, however slowly, has no deadline.
	StallTimeout time.Duration
	// Tracer, if set, is told of each push, send, request and handler. Package otelbusq has one for OpenTelemetry.
	Tracer Tracer
}

// Client calls one cluster with one token. It is safe for concurrent use, and quickest when shared.
type Client struct {
	transport    *http.Transport
	credentials  credentials
	project      []string
	retryFor     time.Duration
	stallTimeout time.Duration
	merging      bool
	tracer       Tracer

	nodes []*node
	// Queue calls follow the leader, which saves a hop. Bus calls stay on one node, which keeps sends in order.
	leader, busNode nodeChoice

	pushes  merger[[]byte, string]
	sends   merger[[]byte, int]
	deletes merger[string, struct{}]
	locks   lockMergers

	requests, replies pipeline
	jobs              runningJobs

	// open is cancelled by Close, which stops everything that runs in the background.
	open  context.Context
	close context.CancelFunc
	// watchers counts the goroutines that watch nodes.
	watchers sync.WaitGroup
}

// New returns a client. It makes no connection until the first call.
func New(config Config) (*Client, error) {
	if !fitsHeader(config.Project) {
		return nil, errors.New("the project may not contain control characters")
	}
	dialer := new(dialer)
	c := &Client{
		transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         dialer.dial,
			TLSClientConfig:     config.TLS,
			TLSHandshakeTimeout: tlsTimeout,
			MaxIdleConnsPerHost: idleConnectionsPerNode,
			IdleConnTimeout:     idleTimeout,
			DisableCompression:  true,
			ReadBufferSize:      connectionBufferBytes,
			WriteBufferSize:     connectionBufferBytes,
		},
		retryFor:     cmp.Or(config.RetryFor, defaultRetryFor),
		stallTimeout: cmp.Or(max(config.StallTimeout, 0), defaultStallTimeout),
		merging:      !config.NoMerging,
		tracer:       config.Tracer,
	}
	if err := c.credentials.init(config); err != nil {
		return nil, err
	}
	if c.tracer == nil {
		c.tracer = noTracer{}
	}
	if config.Project != "" {
		c.project = []string{config.Project}
	}
	urls := config.URLs
	if len(urls) == 0 {
		urls = strings.Split(cmp.Or(os.Getenv("BUSQ_URL"), defaultURL), ",")
	}
	for _, text := range urls {
		text = strings.TrimRight(strings.TrimSpace(text), "/")
		if text == "" {
			continue
		}
		base, err := url.Parse(text)
		if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" || base.User != nil ||
			base.RawQuery != "" {
			return nil, fmt.Errorf("URL number %d is not that of a node: write it like %s", len(c.nodes)+1, defaultURL)
		}
		c.nodes = append(c.nodes, &node{
			client: c, url: text, base: *base, pool: c.newConnectionPool(base, dialer), attempts: map[*attempt]struct{}{},
		})
	}
	if len(c.nodes) == 0 {
		return nil, fmt.Errorf("no URL: give one like %s", defaultURL)
	}
	c.leader.Store(c.nodes[0])
	c.busNode.Store(c.nodes[0])
	c.pushes.send = c.sendPushes
	c.pushes.size = func(message []byte) int { return len(message) }
	c.sends.send = c.sendSends
	c.sends.size = c.pushes.size
	c.deletes.send = c.sendDeletes
	c.requests.init(c, "requests", ifUnsent)
	c.replies.init(c, "replies", ifUnapplied)
	c.open, c.close = context.WithCancel(context.Background())
	return c, nil
}

// Close ends the calls under way with [ErrClosed] and frees the client's connections. Close subscriptions first,
// so that the cluster learns at once that they have ended.
func (c *Client) Close() {
	c.close()
	for _, n := range c.nodes {
		n.close()
	}
	c.watchers.Wait()
	c.transport.CloseIdleConnections()
}

// fitsHeader reports whether text has no control characters.
func fitsHeader(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f })
}

// URLs lists the nodes that the client may call.
func (c *Client) URLs() []string {
	urls := make([]string, len(c.nodes))
	for i, n := range c.nodes {
		urls[i] = n.url
	}
	return urls
}
