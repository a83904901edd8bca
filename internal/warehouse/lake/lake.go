// Package lake keeps the tables of file spaces, as Apache Iceberg tables without partitions.
//
// A table is Parquet files, less the rows that delete files name by their position.
// Writes only add files, and become visible together at a commit, so one that
// is cut short leaves nothing but files that a later optimize removes.
package lake

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"unicode"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/files/iceberg"
	"weir/internal/files/storage"
	"weir/internal/project"
)

// Lake is an open files connection with its catalog. It is safe for concurrent use.
type Lake struct {
	folder  *storage.Folder
	catalog iceberg.Catalog
	// root is the folder's address, as other programs write it.
	root string
}

// Lakes opens each connection once. The zero value is ready.
type Lakes struct{ opened sync.Map }

// Open returns the lake of a space.
func (l *Lakes) Open(ctx context.Context, p *project.Project, space string) (*Lake, error) {
	s := p.Lake(space)
	if s == nil {
		return nil, fault.New("the space %s no longer has storage: files", space).Fix("declare it again, or discard its tables with `weir drop`")
	}
	endpoint, err := p.Endpoint(s.Connection)
	if err != nil {
		return nil, err
	}
	key, err := json.Marshal(endpoint)
	if known, ok := l.opened.Load(string(key)); ok || err != nil {
		lake, _ := known.(*Lake)
		return lake, err
	}
	lake, err := Open(ctx, endpoint.Keys.(storage.Config))
	if err == nil {
		l.opened.Store(string(key), lake)
	}
	return lake, fault.At("connection "+endpoint.Name, err)
}

// Open returns the lake of a files connection. It makes no request: see Check.
func Open(ctx context.Context, config storage.Config) (*Lake, error) {
	folder, err := storage.Open(ctx, config)
	if err != nil {
		return nil, err
	} else if !folder.Shared() {
		return nil, fault.Invalidf("a file space can't lie on an SFTP server").Fix("give it a folder or an object store")
	}
	l := &Lake{folder: folder, root: Root(config)}
	l.catalog = iceberg.Folder{Folder: folder, Root: l.root}
	if config.Catalog != "" {
		l.catalog = iceberg.NewREST(config)
	}
	return l, nil
}

// Root returns the address of a connection's folder, as it stands in its tables' metadata.
func Root(config storage.Config) string {
	address, err := url.Parse(config.URL)
	if config.Path() != "" || err != nil {
		return "file://" + config.Path()
	}
	if address.Scheme == "azblob" && config.User != "" {
		address.Scheme, address.Host = "abfss", address.Host+"@"+config.User+".dfs.core.windows.net"
	}
	return address.Scheme + "://" + address.Host + strings.TrimSuffix(address.Path, "/")
}

// Check says whether the folder and the catalog can be reached.
func (l *Lake) Check(ctx context.Context) error {
	if err := (iceberg.Folder{Folder: l.folder}).Check(ctx); err != nil {
		return err
	}
	return l.catalog.Check(ctx)
}

// NameOf returns what a table is called in the catalog: its own name, with the characters escaped that are unsafe in a path.
// Many REST catalogs refuse capital letters.
func (l *Lake) NameOf(name ident.Name) iceberg.Name {
	if _, own := l.catalog.(iceberg.Folder); !own {
		name = name.Key()
	}
	return iceberg.Name{Namespace: escape(name.Space), Table: escape(name.Name)}
}

func escape(word string) string {
	var safe strings.Builder
	for _, r := range word {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-' {
			safe.WriteRune(r)
		} else {
			fmt.Fprintf(&safe, "_x%x", r)
		}
	}
	return safe.String()
}

// Drop removes a table, with its files and its buffer. It leaves one that has another Creator.
func (l *Lake) Drop(ctx context.Context, name ident.Name, creator string) error {
	p := l.tableFolder(name)
	if meta, err := l.catalog.Load(ctx, p.name); err != nil || meta != nil && meta.Properties[creatorKey] != creator {
		return err
	}
	if err := p.folder.RemoveAll(ctx, p.file(inboundFolder)); err != nil {
		return err
	}
	if err := l.catalog.Drop(ctx, p.name); err != nil {
		return err
	}
	return l.folder.RemoveAll(ctx, p.name.Folder())
}

// tableFolder is where a table's files lie.
type tableFolder struct {
	*Lake
	name iceberg.Name
}

func (l *Lake) tableFolder(name ident.Name) tableFolder { return tableFolder{l, l.NameOf(name)} }

// file returns the name of a file in the table's folder.
func (p tableFolder) file(name string) string { return p.name.Folder() + "/" + name }

// address returns how metadata refers to a file.
func (p tableFolder) address(file string) string { return p.root + "/" + file }

// resolve undoes address. A folder that is its own catalog may have been moved, or copied, with its tables.
func (p tableFolder) resolve(address string) (file string, err error) {
	if _, own := p.catalog.(iceberg.Folder); own {
		for _, folder := range []string{"data/", "metadata/"} {
			if at := strings.LastIndex(address, "/"+p.file(folder)); at >= 0 {
				return address[at+1:], nil
			}
		}
	}
	if file, inside := strings.CutPrefix(withoutScheme(address), withoutScheme(p.root)+"/"); inside {
		return file, nil
	}
	return "", fault.New("the table's file %s lies outside %s", address, p.root).Fix("set the connection's url to a folder that contains it")
}

// withoutScheme is equal for s3 and s3a, and for the ways to write a path of this machine.
func withoutScheme(address string) string {
	if scheme, rest, found := strings.Cut(address, ":"); found && !strings.Contains(scheme, "/") {
		address = rest
	}
	return strings.TrimLeft(address, "/")
}

// read decodes a file that metadata refers to.
func (p tableFolder) read(ctx context.Context, address string, decode func([]byte) error) error {
	file, err := p.resolve(address)
	if err != nil {
		return err
	}
	content, err := p.folder.ReadAll(ctx, file)
	if err != nil {
		return err
	}
	return fault.At(p.folder.Address(file), decode(content))
}
