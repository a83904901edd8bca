package kafka

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/project"
)

// Kind is the connection type kafka.
var Kind = connector.Kind{
	Type: project.ConnectionType{
		Name:  "kafka",
		Title: "Kafka",
		Keys:  Config{},
		Source: project.SourceType{
			Methods:    []string{"log"},
			Formats:    []string{"json", "avro"},
			SharedKeys: []string{"types", "bad_messages"},
			Objects:    project.TopicObjects,
			SplitName:  func(object string) (_, topic string) { return "", object },
		},
		Target: project.TargetType{
			Formats:    []string{"json", "avro"},
			SharedKeys: []string{"compression", "partitions", "replication_factor"},
		},
		Datasphere: []string{"KAFKA", "CONFLUENT"},
	},
	Open:       connector.Opener(openSource),
	OpenTarget: connector.Opener(openTarget),
}

// Config is the keys of a kafka connection.
type Config struct {
	// Some of the cluster's brokers, each as host:port. An item may list several, with commas between.
	Brokers []string `json:"brokers" file:"required"`
	// The url of the schema registry, which may have a user and password.
	Registry string `json:"registry" secret:"url_options"`
	// The user that signs in to the brokers.
	User string `json:"user"`
	// That user's password.
	Password string `json:"password" secret:"whole"`
	// How the brokers check the user; without it, plain.
	SASL string `json:"sasl" enum:"plain,scram-sha-256,scram-sha-512"`
	// Whether the brokers are reached by TLS; without it, if the connection has a user or a certificate.
	TLS *bool `json:"tls"`
	// The PEM file of the authority behind the servers' certificates, if the machine does not know it.
	CAFile string `json:"ca_file" file:"path"`
	// The PEM file of the certificate by which weir signs in. Its key is in key_file, or in the same file.
	CertFile string `json:"cert_file" file:"path"`
	// The PEM file of that certificate's private key.
	KeyFile string `json:"key_file" file:"path"`
}

// The values of Config.SASL beside plain.
const (
	scram256 = "scram-sha-256"
	scram512 = "scram-sha-512"
)

// Check returns what is wrong with each key.
func (c Config) Check() project.Problems {
	problems := project.Problems{}
	_, problems["brokers"] = parseBrokers(c.Brokers)
	if c.Registry != "" {
		problems["registry"] = fault.At("registry", project.CheckURL(c.Registry, "https", "http"))
	}
	return problems
}

func (c Config) usesTLS() bool {
	if c.TLS != nil {
		return *c.TLS
	}
	return c.User != "" || c.CAFile != "" || c.CertFile != "" || strings.Contains(strings.ToLower(strings.Join(c.Brokers, ",")), "ssl://")
}

// parseBrokers returns one host:port for each broker. It takes addresses as Kafka's own tools print them too, like SASL_SSL://host:9093.
func parseBrokers(lists []string) (addresses []string, err error) {
	bad := fault.Invalidf("brokers can't be read").Fix("write them like kafka-1:9092,kafka-2:9092, and any user and password in keys of their own")
	for _, address := range strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		if _, rest, ok := strings.Cut(address, "://"); ok {
			address = rest
		}
		parsed, err := url.Parse("//" + strings.TrimSuffix(address, "/"))
		if err != nil || parsed.Hostname() == "" || parsed.User != nil || parsed.Path+parsed.RawQuery != "" {
			return nil, bad
		}
		addresses = append(addresses, net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "9092")))
	}
	if len(addresses) == 0 {
		return nil, bad
	}
	return addresses, nil
}
