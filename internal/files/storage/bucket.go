package storage

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"slices"
	"strings"

	"gocloud.dev/blob"

	"weir/internal/fault"
)

const (
	contentType = "application/octet-stream"
	// partBytes is how much of an upload is sent at a time.
	partBytes = 8 << 20
)

// bucket is a folder in an object store, where an upload is atomic and folders are only prefixes.
type bucket struct{ *blob.Bucket }

func openBucket(ctx context.Context, address *url.URL, config Config) (backend, error) {
	open := map[string]func(context.Context, *url.URL, Config) (backend, error){"s3": openS3, "azblob": openAzure}[address.Scheme]
	if open == nil {
		return nil, fault.Invalidf("weir reads no %s:// address", address.Scheme).Fix("give a folder, or s3://, gs://, azblob:// or sftp://")
	}
	if address.User != nil {
		config.User = address.User.Username()
		config.Password, _ = address.User.Password()
	}
	// The clients keep the context, to renew their credentials.
	opened, err := open(context.WithoutCancel(ctx), address, config)
	if err != nil {
		return nil, classify(err)
	}
	return opened, nil
}

// parameters returns an address's query, which may only have the known names.
func parameters(address *url.URL, known ...string) (url.Values, error) {
	query := address.Query()
	for name := range query {
		if !slices.Contains(known, name) {
			return nil, fault.Invalidf("the url has an unknown parameter %.30s", name).Fix("use %s", strings.Join(known, ", "))
		}
	}
	return query, nil
}

func withScheme(endpoint string, plain bool) string {
	switch {
	case strings.Contains(endpoint, "://"):
		return endpoint
	case plain:
		return "http://" + endpoint
	}
	return "https://" + endpoint
}

func prefixOf(address *url.URL) string { return prefix(strings.Trim(address.Path, "/")) }

func prefix(folder string) string {
	if folder == "" {
		return ""
	}
	return folder + "/"
}

// isFile is false for the objects that consoles make to show an empty folder.
func isFile(key string) bool { return key != "" && !strings.HasSuffix(key, "/") }

func (b bucket) check(ctx context.Context) error {
	_, _, err := b.ListPage(ctx, blob.FirstPageToken, 1, nil)
	return err
}

func (b bucket) list(ctx context.Context, folder string, deep bool) (entries []Entry, _ error) {
	objects, err := b.objects(ctx, listOptions(folder, deep))
	for _, object := range objects {
		entries = append(entries, entryOfObject(object))
	}
	return entries, err
}

func listOptions(folder string, deep bool) *blob.ListOptions {
	if deep {
		return &blob.ListOptions{Prefix: prefix(folder)}
	}
	return &blob.ListOptions{Prefix: prefix(folder), Delimiter: "/"}
}

func (b bucket) objects(ctx context.Context, options *blob.ListOptions) (objects []*blob.ListObject, _ error) {
	for listed := b.List(options); ; {
		object, err := listed.Next(ctx)
		switch {
		case err == io.EOF: //nolint:errorlint // One that is wrapped is a broken connection, and the list is not whole.
			return objects, nil
		case err != nil:
			return nil, err
		case object.IsDir || isFile(object.Key):
			objects = append(objects, object)
		}
	}
}

func entryOfObject(object *blob.ListObject) Entry {
	if object.IsDir {
		return Entry{Name: strings.TrimSuffix(object.Key, "/"), IsFolder: true}
	}
	return Entry{Name: object.Key, Size: object.Size, Modified: object.ModTime, Tag: hex.EncodeToString(object.MD5)}
}

func (b bucket) open(ctx context.Context, name string) (io.ReadCloser, error) {
	return b.NewReader(ctx, name, nil)
}

func (b bucket) write(ctx context.Context, name string, fill func(io.Writer) error) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	upload, err := b.NewWriter(ctx, name, &blob.WriterOptions{ContentType: contentType, BufferSize: partBytes, MaxConcurrency: 2})
	if err != nil {
		return err
	}
	if err = fill(upload); err != nil {
		abort()
	}
	return errors.Join(err, upload.Close())
}

func (b bucket) move(ctx context.Context, from, to string) error {
	if err := b.Copy(ctx, to, from, &blob.CopyOptions{BeforeCopy: escapeSpaces}); err != nil {
		return err
	}
	return b.Delete(ctx, from)
}

func (b bucket) remove(ctx context.Context, name string) error { return b.Delete(ctx, name) }

func (b bucket) removeAll(ctx context.Context, folder string) error {
	return removePrefix(ctx, b, folder)
}

// removePrefix empties a folder that is only a prefix.
func removePrefix(ctx context.Context, s backend, folder string) error {
	files, err := s.list(ctx, folder, true)
	if err != nil {
		return err
	}
	return removeEach(ctx, s, namesOf(files))
}

func removeEach(ctx context.Context, s backend, names []string) error {
	for _, name := range names {
		if err := s.remove(ctx, name); err != nil && !errors.Is(classify(err), fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func namesOf(entries []Entry) []string {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name
	}
	return names
}
