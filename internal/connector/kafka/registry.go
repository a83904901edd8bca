package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"weir/internal/fault"
)

// A message whose schema is in a registry starts with a zero and the schema's id in four bytes.
const framingSize = 5

// registry is a schema registry with Confluent's API. It asks each question once.
type registry struct {
	client *sr.Client
	host   string
	// ids holds an int by subject and schema, and schemas an sr.Schema by id.
	ids, schemas sync.Map
}

func newRegistry(address string, secure *tls.Config) (*registry, error) {
	parsed, err := url.Parse(address)
	if address == "" || err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure.Clone(), IdleConnTimeout: time.Minute}
	options := []sr.ClientOpt{sr.HTTPClient(&http.Client{Transport: transport, Timeout: 30 * time.Second})}
	if password, _ := parsed.User.Password(); parsed.User != nil {
		options = append(options, sr.BasicAuth(parsed.User.Username(), password))
	}
	parsed.User = nil
	client, err := sr.NewClient(append(options, sr.URLs(strings.TrimSuffix(parsed.String(), "/")))...)
	return &registry{client: client, host: parsed.Host}, err
}

// register returns the id of the schema of a topic's values.
func (r *registry) register(ctx context.Context, topic string, schema sr.Schema) (int, error) {
	known := [2]string{topic, schema.Schema}
	if id, ok := r.ids.Load(known); ok {
		return id.(int), nil
	}
	id, err := r.client.RegisterSchema(ctx, topic+"-value", schema, -1, -1)
	if err != nil {
		return 0, fault.At("subject "+topic+"-value", r.explain(ctx, err))
	}
	r.ids.Store(known, id)
	return id, nil
}

func (r *registry) schema(ctx context.Context, id int) (sr.Schema, error) {
	if schema, ok := r.schemas.Load(id); ok {
		return schema.(sr.Schema), nil
	}
	schema, err := r.client.SchemaByID(ctx, id)
	if err == nil {
		r.schemas.Store(id, schema)
	}
	return schema, r.explain(ctx, err)
}

// check does nothing without a registry.
func (r *registry) check(ctx context.Context) error {
	if r == nil {
		return nil
	}
	// Any answer but a refusal of the user will do.
	_, err := r.client.SupportedTypes(ctx)
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok && refusal.StatusCode != http.StatusUnauthorized && refusal.StatusCode != http.StatusForbidden {
		return nil
	}
	return r.explain(ctx, err)
}

func (r *registry) explain(ctx context.Context, err error) error {
	refusal, refused := errors.AsType[*sr.ResponseError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case untrusted:
		return fault.New("the registry at %s: %w", r.host, err).Fix("give its authority's certificate as ca_file")
	case !refused || refusal.StatusCode >= 500 || refusal.StatusCode == http.StatusTooManyRequests:
		return fault.Transientf("can't reach the registry at %s: %.300v", r.host, err).Fix("check its url, and that it is running")
	case refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden:
		return fault.New("the registry at %s refused the user: %.300v", r.host, err).Fix("correct the user and password in its url")
	case refusal.StatusCode == http.StatusConflict:
		return fault.New("the registry at %s refused the table's new schema: %.300v", r.host, err).Fix("relax the subject's compatibility, or choose another target")
	}
	return fault.New("the registry at %s: %.300v", r.host, err)
}
