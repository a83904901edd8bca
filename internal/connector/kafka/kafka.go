// Package kafka writes tables to topics and reads topics as tables, as JSON or
// Avro. A row is a message under its key, so the last message of each key is the
// table. Each change is written at least once, in its key's order, and read exactly once.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"weir/internal/fault"
)

// cluster is an open connection.
type cluster struct {
	config  Config
	options []kgo.Opt
	client  *kgo.Client
	admin   *kadm.Client
	// registry is nil if the connection has none.
	registry *registry
}

func open(ctx context.Context, config Config) (_ *cluster, err error) {
	useTLS := config.usesTLS()
	if config.Brokers, err = parseBrokers(config.Brokers); err != nil {
		return nil, err
	}
	c := &cluster{config: config, options: []kgo.Opt{
		kgo.SeedBrokers(config.Brokers...), kgo.ClientID("weir"), kgo.DisableClientMetrics(),
		kgo.RequestRetries(3), kgo.RetryTimeout(10 * time.Second), kgo.MetadataMinAge(250 * time.Millisecond),
	}}
	secure, err := tlsOf(config)
	if err != nil {
		return nil, err
	}
	if useTLS {
		c.options = append(c.options, kgo.DialTLSConfig(secure))
	}
	switch account := (scram.Auth{User: config.User, Pass: config.Password}); {
	case config.User == "":
	case config.SASL == scram256:
		c.options = append(c.options, kgo.SASL(account.AsSha256Mechanism()))
	case config.SASL == scram512:
		c.options = append(c.options, kgo.SASL(account.AsSha512Mechanism()))
	default:
		c.options = append(c.options, kgo.SASL(plain.Auth{User: config.User, Pass: config.Password}.AsMechanism()))
	}
	if c.registry, err = newRegistry(config.Registry, secure); err != nil {
		return nil, err
	}
	if c.client, err = kgo.NewClient(c.options...); err != nil {
		return nil, fault.Invalidf("%w", err).Fix("correct the connection's brokers")
	}
	c.admin = kadm.NewClient(c.client)
	if err := c.client.Ping(ctx); err != nil {
		c.client.Close()
		return nil, c.explain(ctx, err)
	}
	return c, nil
}

func tlsOf(config Config) (*tls.Config, error) {
	secure := &tls.Config{}
	if config.CAFile != "" {
		authority, err := os.ReadFile(config.CAFile)
		// The registry may be a public one.
		secure.RootCAs, _ = x509.SystemCertPool()
		if secure.RootCAs == nil {
			secure.RootCAs = x509.NewCertPool()
		}
		if err != nil || !secure.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fault.Invalidf("ca_file %s can't be read as certificates", config.CAFile).Fix("give a PEM file")
		}
	}
	if config.CertFile != "" {
		own, err := tls.LoadX509KeyPair(config.CertFile, cmp.Or(config.KeyFile, config.CertFile))
		if err != nil {
			return nil, fault.Invalidf("cert_file and key_file can't be read: %w", err).Fix("give PEM files")
		}
		secure.Certificates = []tls.Certificate{own}
	}
	return secure, nil
}

// explain turns an error of the brokers or the network into a fault.
func (c *cluster) explain(ctx context.Context, err error) error {
	if err == nil || fault.Explained(err) {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok {
		err = shards.Errs[0].Err
	}
	at := "Kafka at " + strings.Join(c.config.Brokers, ",")
	refusal, refused := errors.AsType[*kerr.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, lost := errors.AsType[*net.OpError](err)
	switch {
	case refused && slices.Contains([]*kerr.Error{kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState}, refusal):
		return fault.New("%s refused user %s: %w", at, c.config.User, err).Fix("correct the connection's user, password or sasl")
	case refused && slices.Contains(unauthorized, refusal):
		return fault.New("%s: %w", at, err).Fix("grant the connection's user this permission")
	case refused && !refusal.Retriable:
		return fault.New("%s: %w", at, err)
	case refused:
		return fault.Transientf("%s: %w", at, err)
	case untrusted:
		return fault.New("%s: %w", at, err).Fix("give its authority's certificate as ca_file")
	case lost && network.Op == "dial":
		return fault.Transientf("can't reach %s: %w", at, err).Fix("check the brokers' addresses, also those that they advertise, and that they are running")
	case errors.Is(err, io.EOF) || lost:
		return fault.Transientf("%s closed the connection: %w", at, err).Fix("if it goes on doing so, check the connection's tls, user and password")
	}
	return fault.Transientf("%s: %w", at, err).Fix("check that it is running, and the connection's tls")
}

var unauthorized = []*kerr.Error{
	kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
	kerr.TransactionalIDAuthorizationFailed, kerr.DelegationTokenAuthorizationFailed,
}
