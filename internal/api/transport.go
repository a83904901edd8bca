package api

import (
	"context"
	"time"
)

// Transport is the part of the Service that moves definitions and data between environments.
type Transport interface {
	// Export packs objects with all that they depend on.
	Export(context.Context, ExportRequest) (Package, error)
	// Import writes the objects of a package, or of an export of Datasphere's, into the project's files.
	Import(context.Context, ImportRequest) (Imported, error)
	// Backup copies the data folder as it is at one moment, while flows go on.
	Backup(context.Context, BackupRequest) (Backup, error)
}

// ExportRequest names objects, or selections such as NAME+.
type ExportRequest struct {
	Reading
	Names []string `json:"names"`
}

// Package is what Export packs.
type Package struct {
	Objects []Transported `json:"objects"`
	// Content is a zip file.
	Content []byte `json:"content,omitempty"`
}

// ImportRequest gives a file.
type ImportRequest struct {
	// File is its name, after which new files are named.
	File string `json:"file"`
	// Content may be compressed with gzip.
	Content []byte `json:"content"`
	// Space takes the objects of Datasphere's export; without it, the project's default one.
	Space string `json:"space,omitempty"`
	// Replace lets a package change objects that the project has.
	Replace bool `json:"replace,omitempty"`
	DryRun  bool `json:"dry_run,omitempty"`
}

// Access implements the method that AccessOf looks for.
func (ImportRequest) Access() Access { return Access{Anyone: true} }

// Imported says what an import did, or would do.
type Imported struct {
	Objects []Transported `json:"objects"`
	// Files are those that change, from the project's top, and Written says whether they have.
	Files   []string `json:"files"`
	Written bool     `json:"written"`
	Notes   []string `json:"notes,omitempty"`
}

// Transported is one object, connection, space or setting.
type Transported struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Outcome is empty in a package.
	Outcome ImportOutcome `json:"outcome,omitempty"`
	// Reason says why it is skipped, or in which keys it differs.
	Reason string   `json:"reason,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

// ImportOutcome is what an import does with an object.
type ImportOutcome string

// The values of ImportOutcome.
const (
	Added   ImportOutcome = "added"
	Changed ImportOutcome = "changed"
	Same    ImportOutcome = "same"
	// Kept is for a connection, which is each project's own.
	Kept ImportOutcome = "kept"
	// NotConverted is for an object of Datasphere's.
	NotConverted ImportOutcome = "not_converted"
)

// BackupRequest names a folder on the server that is missing or empty.
type BackupRequest struct {
	Dir string `json:"dir"`
}

// Access implements the method that AccessOf looks for.
func (BackupRequest) Access() Access { return Access{Anyone: true} }

// Backup describes one.
type Backup struct {
	Dir         string    `json:"dir"`
	Environment string    `json:"environment"`
	Time        time.Time `json:"time"`
	// Files has the SHA-256 of each, and Bytes the size of all.
	Files map[string]string `json:"files"`
	Bytes int64             `json:"bytes"`
}
