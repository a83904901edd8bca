package storage

import (
	"net/url"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// Config is the keys of a files connection. The files connector and the file spaces both read them.
type Config struct {
	// A folder, or an s3://, gs://, azblob:// or sftp:// address.
	URL string `json:"url" file:"required,path" secret:"url_options"`
	// The user of an sftp server, an access key's id, or a storage account.
	User string `json:"user"`
	// That user's password, or that key.
	Password string `json:"password" secret:"whole"`
	// The server of an s3, gs or azblob url, if it is not the cloud's own.
	Server string `json:"endpoint" secret:"url_options"`
	// The region of an s3 bucket.
	Region string `json:"region"`
	// A private key for sftp, or a service account's JSON file for gs, relative to the project's folder.
	KeyFile string `json:"key_file" file:"path"`
	// The public key of an sftp server, or its fingerprint.
	HostKey string `json:"host_key"`
	// The file that lists an sftp server without a host_key; without it, ~/.ssh/known_hosts.
	KnownHosts string `json:"known_hosts" file:"path"`
	// The address of an Iceberg REST catalog for the file spaces on this connection; without it, the folder is the catalog.
	Catalog string `json:"catalog" secret:"url_options"`
	// The warehouse to ask that catalog for, if it has several.
	Warehouse string `json:"warehouse" needs:"catalog"`
	// Signs in to that catalog with OAuth.
	OAuth project.OAuth `json:"oauth" needs:"catalog"`
	// Headers for every request to that catalog, such as Authorization.
	Headers map[string]string `json:"headers" needs:"catalog" secret:"whole"`
	// The most connections that are open at once.
	MaxConnections int `json:"max_connections" range:"1,10000"`
}

// Path returns the folder of this machine that the url names, or "" if it names a server.
func (c Config) Path() string {
	if folder := strings.TrimPrefix(c.URL, "file://"); !strings.Contains(folder, "://") {
		return folder
	}
	return ""
}

// Check returns what is wrong with each key.
func (c Config) Check() project.Problems {
	problems := project.Problems{}
	scheme, _, _ := strings.Cut(c.URL, "://")
	if c.Path() == "" && ident.Index([]string{"s3", "gs", "azblob", "sftp"}, scheme) < 0 {
		problems["url"] = fault.Invalidf("the url is no folder, and does not start with s3://, gs://, azblob:// or sftp://").Fix("write it like data/in or s3://bucket/folder")
	}
	catalog, err := url.Parse(c.Catalog)
	if c.Catalog != "" && (err != nil || catalog.Hostname() == "" || catalog.User != nil || !strings.HasPrefix(catalog.Scheme, "http")) {
		problems["catalog"] = fault.Invalidf("catalog can't be used").Fix("write it like https://host/api/catalog, and sign in with oauth: or headers:")
	}
	return problems
}
