package storage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"

	"weir/internal/fault"
)

// directoryMark is the metadata of an empty blob that stands for a directory.
// An account with a hierarchical namespace has one for each, and Hadoop writes them to other accounts.
const directoryMark = "hdi_isfolder"

// azure is a folder in Azure Blob Storage, with or without a hierarchical namespace.
type azure struct {
	bucket
	client *container.Client
	prefix string
}

func openAzure(ctx context.Context, address *url.URL, config Config) (backend, error) {
	query, err := parameters(address, "endpoint", "storage_account")
	if err != nil {
		return nil, err
	}
	client, err := azureClient(address.Host,
		cmp.Or(config.Server, query.Get("endpoint")),
		cmp.Or(config.User, query.Get("storage_account"), os.Getenv("AZURE_STORAGE_ACCOUNT")),
		cmp.Or(config.Password, os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_SAS_TOKEN"), os.Getenv("AZURE_STORAGE_CONNECTION_STRING")))
	if err != nil {
		return nil, err
	}
	opened, err := azureblob.OpenBucket(ctx, client, nil)
	if err != nil {
		return nil, err
	}
	return azure{bucket{blob.PrefixedBucket(opened, prefixOf(address))}, client, prefixOf(address)}, nil
}

// azureClient takes as secret an account's key, a shared access signature or a connection string.
func azureClient(name, endpoint, account, secret string) (*container.Client, error) {
	address := strings.TrimSuffix(withScheme(cmp.Or(endpoint, account+".blob.core.windows.net"), false), "/") + "/" + name
	switch {
	case strings.Contains(secret, ";"):
		return container.NewClientFromConnectionString(secret, name, azureOptions())
	case account == "" && endpoint == "":
		return nil, fault.Invalidf("the storage account is not named").Fix("give it as user: on the connection")
	case strings.Contains(secret, "sig="):
		return container.NewClientWithNoCredential(address+"?"+strings.TrimPrefix(secret, "?"), azureOptions())
	case secret != "":
		key, err := container.NewSharedKeyCredential(account, secret)
		if err != nil {
			return nil, fault.Invalidf("the password is no account key, shared access signature or connection string")
		}
		return container.NewClientWithSharedKeyCredential(address, key, azureOptions())
	}
	identity, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, err
	}
	return container.NewClient(address, identity, azureOptions())
}

func (a azure) list(ctx context.Context, folder string, deep bool) ([]Entry, error) {
	entries, _, err := a.contents(ctx, folder, deep)
	return entries, err
}

// contents returns a folder's list, and apart from it the blobs that stand for directories.
func (a azure) contents(ctx context.Context, folder string, deep bool) (entries []Entry, directories []string, _ error) {
	options := listOptions(folder, deep)
	options.BeforeList = func(as func(any) bool) error {
		var request *container.ListBlobsHierarchyOptions
		if as(&request) {
			request.Include.Metadata = true
		}
		return nil
	}
	objects, err := a.objects(ctx, options)
	for _, object := range objects {
		if isDirectory(object) {
			directories = append(directories, object.Key)
		} else {
			entries = append(entries, entryOfObject(object))
		}
	}
	return entries, directories, err
}

func isDirectory(object *blob.ListObject) bool {
	var item container.BlobItem
	if !object.As(&item) {
		return false
	}
	for name, value := range item.Metadata {
		if strings.EqualFold(name, directoryMark) && value != nil {
			return strings.EqualFold(*value, "true")
		}
	}
	return false
}

// open also finds an object that another program wrote under a name with %, # or ?. gocloud escapes those characters, and would look for another name.
func (a azure) open(ctx context.Context, name string) (io.ReadCloser, error) {
	file, err := a.bucket.open(ctx, name)
	if err == nil || !strings.ContainsAny(a.prefix+name, `%#?"`) || !errors.Is(classify(err), fs.ErrNotExist) {
		return file, err
	}
	response, err := a.client.NewBlobClient(a.prefix+name).DownloadStream(ctx, nil)
	return response.Body, err
}

// removeAll deletes each directory after what is in it, since only an empty one can be deleted.
func (a azure) removeAll(ctx context.Context, folder string) error {
	files, directories, err := a.contents(ctx, folder, true)
	if err != nil {
		return err
	}
	own, err := a.Attributes(ctx, folder)
	if err == nil && strings.EqualFold(own.Metadata[directoryMark], "true") {
		directories = append(directories, folder)
	} else if err != nil && !errors.Is(classify(err), fs.ErrNotExist) {
		return err
	}
	slices.Sort(directories)
	slices.Reverse(directories)
	return removeEach(ctx, a, append(namesOf(files), directories...))
}
