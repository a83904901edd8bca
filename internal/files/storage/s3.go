package storage

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"weir/internal/fault"
)

// S3Server is where a connection's bucket is.
type S3Server struct {
	// Endpoint has a scheme, or is empty for AWS. Region is empty unless the connection gives it.
	Endpoint, Region string
	// PathStyle is set if a server other than AWS's has the bucket named in the path, and not in the host.
	PathStyle bool
}

// S3ServerOf reads a connection's keys, and else the parameters of its url.
func S3ServerOf(config Config, query url.Values) S3Server {
	server := S3Server{Region: cmp.Or(config.Region, query.Get("region"))}
	if endpoint := cmp.Or(config.Server, query.Get("endpoint")); endpoint != "" {
		server.Endpoint = withScheme(endpoint, query.Get("disable_https") == "true")
	}
	// Other makers' servers rarely have a host name for each bucket.
	server.PathStyle = cmp.Or(query.Get("use_path_style"), query.Get("s3ForcePathStyle")) != "false"
	return server
}

func openS3(ctx context.Context, address *url.URL, config Config) (backend, error) {
	query, err := parameters(address, "endpoint", "region", "profile", "anonymous", "use_path_style", "s3ForcePathStyle", "disable_https", "hostname_immutable")
	if err != nil {
		return nil, err
	}
	server := S3ServerOf(config, query)
	options := []func(*awsconfig.LoadOptions) error{
		awsconfig.WithRegion(server.Region), awsconfig.WithDefaultRegion("us-east-1"),
		awsconfig.WithSharedConfigProfile(query.Get("profile")), awsconfig.WithLogger(logging.Nop{}),
	}
	if config.User != "" {
		options = append(options, awsconfig.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(config.User, config.Password, "")))
	} else if query.Get("anonymous") == "true" {
		options = append(options, awsconfig.WithCredentialsProvider(aws.AnonymousCredentials{}))
	}
	loaded, err := awsconfig.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, err
	}
	if config.User == "" && query.Get("anonymous") != "true" {
		if _, err := loaded.Credentials.Retrieve(ctx); err != nil {
			return nil, fault.New("there are no credentials (%v)", err).Fix("give an access key as user: and password: on the connection")
		}
	}
	client := s3.NewFromConfig(loaded, func(o *s3.Options) {
		o.HTTPClient = s3Client(o.HTTPClient)
		if server.Endpoint != "" {
			o.BaseEndpoint = &server.Endpoint
		}
		// Other makers' servers rarely know AWS's newer checksums.
		if o.BaseEndpoint != nil {
			o.UsePathStyle = server.PathStyle
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	})
	opened, err := s3blob.OpenBucket(ctx, client, address.Host, &s3blob.Options{RequestChecksumCalculation: client.Options().RequestChecksumCalculation})
	if err != nil {
		return nil, err
	}
	return bucket{blob.PrefixedBucket(opened, prefixOf(address))}, nil
}

// escapeSpaces writes the source of a copy as a path. Not every S3 server takes gocloud's + for a space.
func escapeSpaces(as func(any) bool) error {
	if request := (*s3.CopyObjectInput)(nil); as(&request) {
		*request.CopySource = strings.NewReplacer("+", "%20", "%2F", "/").Replace(*request.CopySource)
	}
	return nil
}
