package storage

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	"google.golang.org/api/option/internaloption"
	gcs "google.golang.org/api/storage/v1"
	googlehttp "google.golang.org/api/transport/http"

	"weir/internal/fault"
	"weir/internal/stall"
)

// google is a folder in Google Cloud Storage, reached by Google's client of the JSON API.
// The client that gocloud needs also has gRPC's, with 300 packages that every command would initialize.
type google struct {
	objects        *gcs.ObjectsService
	bucket, prefix string
}

func openGCS(ctx context.Context, address *url.URL, config Config) (backend, error) {
	query, err := parameters(address, "endpoint", "anonymous")
	if err != nil {
		return nil, err
	}
	options := []option.ClientOption{option.WithScopes(gcs.DevstorageReadWriteScope), option.WithTelemetryDisabled(), internaloption.EnableNewAuthLibrary()}
	var endpoint []option.ClientOption
	if server := cmp.Or(config.Server, query.Get("endpoint")); server != "" {
		endpoint = append(endpoint, option.WithEndpoint(strings.TrimSuffix(withScheme(server, false), "/")+"/storage/v1/"))
	}
	if config.KeyFile != "" {
		options = append(options, option.WithAuthCredentialsFile(option.ServiceAccount, config.KeyFile))
	} else if query.Get("anonymous") == "true" {
		options = append(options, option.WithoutAuthentication())
	}
	// The client keeps the context, to renew its credentials.
	service, err := newService(context.WithoutCancel(ctx), options, endpoint)
	if err != nil {
		return nil, fault.New("%v", err).Fix("set key_file: on the connection, to the JSON file of a service account")
	}
	return google{service.Objects, address.Host, prefixOf(address)}, nil
}

func newService(ctx context.Context, options, endpoint []option.ClientOption) (*gcs.Service, error) {
	signed, err := googlehttp.NewTransport(ctx, asStored(watched(stall.NewTransport())), options...)
	if err != nil {
		return nil, err
	}
	return gcs.NewService(ctx, append(endpoint, option.WithHTTPClient(&http.Client{Transport: signed}))...)
}

// asStored asks for an object's own bytes, which its size and checksum are of. Otherwise the server or
// net/http unpacks one that has Content-Encoding: gzip. Google's client lets no call set the header.
func asStored(base http.RoundTripper) roundTripFunc {
	return func(request *http.Request) (*http.Response, error) {
		if request.URL.Query().Get("alt") != "media" || request.Header.Get("Range") != "" {
			return base.RoundTrip(request)
		}
		request = request.Clone(request.Context())
		request.Header.Set("Accept-Encoding", "gzip")
		response, err := base.RoundTrip(request)
		if err != nil || !packedInTransit(response) {
			return response, err
		}
		unpacked, err := gzip.NewReader(response.Body)
		if err != nil {
			response.Body.Close()
			return nil, err
		}
		response.Body = struct {
			io.Reader
			io.Closer
		}{unpacked, response.Body}
		return response, nil
	}
}

func packedInTransit(r *http.Response) bool {
	return r.Header.Get("Content-Encoding") == "gzip" && (r.StatusCode != http.StatusOK || r.Header.Get("X-Goog-Stored-Content-Encoding") == "identity")
}

func (g google) check(ctx context.Context) error {
	_, err := g.objects.List(g.bucket).Prefix(g.prefix).MaxResults(1).Context(ctx).Do()
	return err
}

func (g google) list(ctx context.Context, folder string, deep bool) (entries []Entry, _ error) {
	call := g.objects.List(g.bucket).Prefix(g.prefix + prefix(folder))
	if !deep {
		call.Delimiter("/")
	}
	err := call.Pages(ctx, func(page *gcs.Objects) error {
		for _, folder := range page.Prefixes {
			entries = append(entries, Entry{Name: strings.TrimSuffix(strings.TrimPrefix(folder, g.prefix), "/"), IsFolder: true})
		}
		for _, object := range page.Items {
			modified, err := time.Parse(time.RFC3339, object.Updated)
			if err != nil {
				return err
			}
			sum, _ := base64.StdEncoding.DecodeString(object.Md5Hash) // not every object has one
			if name := strings.TrimPrefix(object.Name, g.prefix); isFile(name) {
				entries = append(entries, Entry{Name: name, Size: int64(object.Size), Modified: modified, Tag: hex.EncodeToString(sum)})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

func (g google) open(ctx context.Context, name string) (io.ReadCloser, error) {
	response, err := g.objects.Get(g.bucket, g.prefix+name).Context(ctx).Download()
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (g google) write(ctx context.Context, name string, fill func(io.Writer) error) error {
	content, w := io.Pipe()
	uploaded := make(chan error)
	go func() {
		_, err := g.objects.Insert(g.bucket, &gcs.Object{Name: g.prefix + name}).Context(ctx).
			Media(content, googleapi.ContentType(contentType), googleapi.ChunkSize(partBytes), googleapi.EnableAutoChecksum()).Do()
		content.CloseWithError(err)
		uploaded <- err
	}()
	err := fill(w)
	if err != nil {
		w.CloseWithError(context.Canceled) // and not with err, which may pass for the content's end
	}
	w.Close()
	return cmp.Or(err, <-uploaded)
}

func (g google) move(ctx context.Context, from, to string) error {
	for call := g.objects.Rewrite(g.bucket, g.prefix+from, g.bucket, g.prefix+to, &gcs.Object{ContentType: contentType}).Context(ctx); ; {
		progress, err := call.Do()
		if err != nil {
			return err
		}
		if progress.Done {
			return g.remove(ctx, from)
		}
		call.RewriteToken(progress.RewriteToken)
	}
}

func (g google) remove(ctx context.Context, name string) error {
	return g.objects.Delete(g.bucket, g.prefix+name).Context(ctx).Do()
}

func (g google) removeAll(ctx context.Context, folder string) error {
	return removePrefix(ctx, g, folder)
}

func (google) Close() error { return nil }
