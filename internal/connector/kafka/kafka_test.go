package kafka

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/testkit/kafkatest"
	"weir/internal/testkit/servertest"
)

func TestTargetConformance(t *testing.T) {
	beyondAvro := []string{"infinite_date", "end_of_day", "infinite_timestamp"}
	for name, way := range map[string]struct {
		output   project.Output
		registry bool
		refuses  []string
	}{
		"json":             {project.Output{}, false, nil},
		"json, registered": {project.Output{Compression: "zstd"}, true, nil},
		"avro":             {project.Output{Format: "avro", Compression: "gzip"}, false, beyondAvro},
		"avro, registered": {project.Output{Format: "avro", Compression: "none"}, true, beyondAvro},
	} {
		t.Run(name, func(t *testing.T) {
			if way.registry != (way.output.Format == "avro") { // One way for each format is enough for a short run.
				servertest.Slow(t)
			}
			t.Parallel()
			conformance.RunTarget(t, conformance.Sink{Open: Kind.OpenTarget, Streams: true, Refuses: way.refuses, New: func(t *testing.T) conformance.Place {
				c := kafkatest.New(t)
				if way.registry {
					c.WithRegistry()
				}
				return conformance.Place{Config: configOf(c), Container: c.Prefix, Output: way.output, Rows: func(table connector.TargetTable) []conformance.Record {
					return conformance.Replay(table.Key, c.Records(strings.TrimPrefix(topicName(table.Ref), c.Prefix), table.Schema))
				}}
			}})
		})
	}
}

func TestSourceConformance(t *testing.T) {
	conformance.RunPolled(t, conformance.Polled{Kind: Kind, Method: connector.Log, New: func(t *testing.T) conformance.Store {
		c := kafkatest.New(t)
		c.Create("items")
		var kept []string
		return conformance.Store{
			Config: configOf(c), Ref: connector.Ref{Name: c.Prefix + "items"},
			Put: func(items ...conformance.Item) {
				from := len(kept)
				for _, item := range items {
					value, _ := json.Marshal(item)
					kept = append(kept, strconv.Itoa(item.ID), string(value))
				}
				c.Produce("items", kept[from:]...)
			},
			Delete: func(ids ...int) {
				for _, id := range ids {
					c.Produce("items", strconv.Itoa(id), "")
				}
			},
			Forget: func() { c.Expire("items"); c.Produce("items", kept...) },
		}
	}})
}

func TestSignIn(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	c := kafkatest.Fake(t, kfake.TLS(&tls.Config{Certificates: donor.TLS.Certificates}), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "weir", "s3cret"), kfake.Superuser("SCRAM-SHA-256", "weir", "s3cret"), kfake.Superuser("SCRAM-SHA-512", "weir", "s3cret"),
	).WithRegistry(srfake.WithAuth("Basic d2VpcjpzM2NyZXQ="))
	for name, test := range map[string]struct {
		change func(*Config)
		says   string
	}{
		"plain":             {func(*Config) {}, ""},
		"scram-sha-256":     {func(c *Config) { c.SASL = scram256 }, ""},
		"scram-sha-512":     {func(c *Config) { c.SASL = scram512 }, ""},
		"wrong password":    {func(c *Config) { c.Password += "!" }, "password"},
		"unknown authority": {func(c *Config) { c.CAFile = "" }, "ca_file"},
		"no TLS":            {func(c *Config) { c.TLS = new(false) }, "tls"},
		"registry's user":   {func(c *Config) { c.Registry = strings.Replace(c.Registry, "weir", "other", 1) }, "refused the user"},
	} {
		t.Run(name, func(t *testing.T) {
			config := configOf(c)
			config.User, config.Password, config.TLS, config.CAFile = "weir", "s3cret", new(true), authority
			config.Registry = strings.Replace(config.Registry, "//", "//weir:s3cret@", 1)
			test.change(&config)
			source, err := Kind.Open(t.Context(), config)
			if err == nil {
				_, err = source.Objects(t.Context(), "")
				defer source.Close()
			}
			if (err == nil) != (test.says == "") || err != nil && (!strings.Contains(err.Error(), test.says) || strings.Contains(err.Error(), "s3cret")) {
				t.Errorf("got %v, want %q", err, test.says)
			}
		})
	}
}

func TestAClusterThatIsDownIsTriedAgain(t *testing.T) {
	c := kafkatest.Fake(t)
	c.Fake.Close()
	if _, err := Kind.OpenTarget(t.Context(), configOf(c)); fault.KindOf(err) != fault.Transient {
		t.Errorf("got %v", err)
	}
}

func configOf(c *kafkatest.Cluster) Config {
	return Config{Brokers: c.Brokers, Registry: c.RegistryURL()}
}
