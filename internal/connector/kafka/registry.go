package kafka

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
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

func schemaID(framed []byte) uint32 { return binary.BigEndian.Uint32(framed[1:]) }

// registry is a schema registry with Confluent's API. It asks each question once.
type registry struct {
	client *sr.Client
	host   string
	// ids holds an int by subject and schema, and schemas a registered by id.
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

// registered is a schema in the registry. Its own text is the last, after those that it refers to.
type registered struct {
	kind  sr.SchemaType
	texts []string
}

// schema looks up the id that a message starts with. The registry may be nil.
func (r *registry) schema(ctx context.Context, id uint32) (registered, error) {
	if r == nil {
		return registered{}, unknownID(id, "the connection has no registry", "set registry on the connection")
	}
	if found, ok := r.schemas.Load(id); ok {
		return found.(registered), nil
	}
	if id > math.MaxInt32 {
		return registered{}, errNoFormat
	}
	schema, err := r.client.SchemaByID(ctx, int(id))
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok && refusal.ErrorCode == sr.ErrSchemaNotFound.Code {
		return registered{}, unknownID(id, "the registry at "+r.host+" does not have it", "give the connection the producer's registry")
	}
	if err != nil {
		return registered{}, r.explain(ctx, err)
	}
	found := registered{kind: schema.Type}
	if schema.Type == sr.TypeAvro {
		found.texts, err = r.withReferences(ctx, schema, map[sr.SchemaReference]bool{})
	}
	if err == nil {
		r.schemas.Store(id, found)
	}
	return found, err
}

// unknownID is the error for an id that can't be looked up. Registries count from 1, so a huge id means junk that happens to start with a zero byte.
func unknownID(id uint32, why, remedy string) error {
	const mostSchemas = 1 << 22
	if id == 0 || id > mostSchemas {
		return errNoFormat
	}
	return fault.New("%w: its id is %d, and %s", errUnregistered, id, why).Fix("%s, or if the message is junk, set bad_messages: skip_unregistered on the object", remedy)
}

// withReferences returns a schema's text after those of all that it refers to, except for the ones seen already.
func (r *registry) withReferences(ctx context.Context, schema sr.Schema, seenField map[sr.SchemaReference]bool) (texts []string, err error) {
	for _, reference := range schema.References {
		reference.Name = ""
		if seenField[reference] {
			continue
		}
		seenField[reference] = true
		// Old messages may need a version that was deleted since.
		referred, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err != nil {
			return nil, fault.At(fmt.Sprintf("subject %s, version %d", reference.Subject, reference.Version), r.explain(ctx, err))
		}
		more, err := r.withReferences(ctx, referred.Schema, seenField)
		if err != nil {
			return nil, err
		}
		texts = append(texts, more...)
	}
	return append(texts, schema.Schema), nil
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
	case !refused || fault.KindOfHTTP(refusal.StatusCode) == fault.Transient:
		return fault.Transientf("can't reach the registry at %s: %.300v", r.host, err).Fix("check its url, and that it is running")
	case refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden:
		return fault.New("the registry at %s refused the user: %.300v", r.host, err).Fix("correct the user and password in its url")
	case refusal.StatusCode == http.StatusConflict:
		return fault.New("the registry at %s refused the table's new schema: %.300v", r.host, err).Fix("relax the subject's compatibility, or choose another target")
	}
	return fault.New("the registry at %s: %.300v", r.host, err)
}
