package storage

import (
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"weir/internal/stall"
)

// longestCopy is how long an object store that is up may be silent while it copies an object, or joins its parts.
const longestCopy = 15 * time.Minute

// watched cancels the requests that an object store does not answer. Its client then retries them.
func watched(base http.RoundTripper) stall.Requests {
	return stall.Requests{Base: base, Session: func(r *http.Request) stall.Session {
		if r.Method == http.MethodPost || r.Header.Get("X-Amz-Copy-Source") != "" {
			return stall.WhileUp(r, longestCopy)
		}
		return stall.Session{}
	}}
}

// roundTripFunc adapts a function to the transport interfaces of both AWS's client and net/http.
type roundTripFunc func(*http.Request) (*http.Response, error)

func (e roundTripFunc) Do(r *http.Request) (*http.Response, error)        { return e(r) }
func (e roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return e(r) }

// s3Client keeps AWS's own handling of authorities and redirects.
func s3Client(client s3.HTTPClient) s3.HTTPClient {
	if buildable, ok := client.(*awshttp.BuildableClient); ok {
		client = buildable.WithTransportOptions(func(t *http.Transport) {
			own := stall.NewTransport()
			t.DialContext, t.HTTP2 = own.DialContext, own.HTTP2
		})
	}
	return roundTripFunc(watched(roundTripFunc(client.Do)).RoundTrip)
}

func azureOptions() *container.ClientOptions {
	transport := stall.NewTransport()
	transport.DisableCompression = true // or else it unpacks a blob that has Content-Encoding: gzip
	return &container.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: &http.Client{Transport: watched(transport)}}}
}
