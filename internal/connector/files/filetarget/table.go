package filetarget

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"weir/internal/connector"
	"weir/internal/connector/kit/technical"
	"weir/internal/fault"
	"weir/internal/files/storage"
)

// What a table's folder holds. Readers of Hadoop's conventions skip names that start with a dot.
const (
	initialFolder = "initial"
	deltaFolder   = "delta"
	successFile   = initialFolder + "/_SUCCESS"
	stateFile     = ".weir/state"
	draftsFolder  = ".weir/drafts"
)

// state is what weir keeps beside a table's files.
type state struct {
	Writer string `json:"writer"`
	format
	// Written is the number of the last write. After a crash, a later change file may exist that is not recorded here.
	Written int64 `json:"written"`
	// Publishing is the number of a load whose files are being moved into place, or 0.
	Publishing int64 `json:"publishing,omitempty"`
}

// table is the folder of a target table, for the duration of one call.
type table struct {
	connector.TargetTable
	ctx     context.Context
	storage *storage.Folder
	folder  string
	format  format
	state   state
}

func (t *Target) table(ctx context.Context, targetTable connector.TargetTable) (*table, error) {
	container := strings.Trim(targetTable.Container, "/")
	if container != "" && container != "." {
		if err := storage.CheckName(strings.TrimPrefix(container, "./")); err != nil {
			return nil, fault.At("container", err)
		}
	}
	result := &table{TargetTable: targetTable, ctx: ctx, storage: t.storage, folder: path.Join(container, folderName(targetTable.Name))}
	result.format = formatOf(targetTable.Output)
	if err := technical.Check(targetTable.Schema); err != nil {
		return nil, err
	}
	return result, result.readState()
}

// folderName percent-encodes the characters that would make a name a path or a hidden folder. Different names stay different.
func folderName(name string) string {
	const longest = 200
	var escaped strings.Builder
	for i, r := range name {
		if strings.ContainsRune(`/\%`, r) || unicode.IsControl(r) || r == '.' && (i == 0 || i == len(name)-1) {
			fmt.Fprintf(&escaped, "%%%02X", r)
		} else {
			escaped.WriteRune(r)
		}
	}
	if escaped.Len() <= longest {
		return escaped.String()
	}
	return fmt.Sprintf("%s_%.8x", strings.ToValidUTF8(escaped.String()[:longest], ""), sha256.Sum256([]byte(name)))
}

func (t *table) path(name string) string { return path.Join(t.folder, name) }

func (t *table) readState() error {
	file, err := t.storage.Read(t.ctx, t.path(stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 1<<16))
	if err == nil && json.Unmarshal(text, &t.state) != nil {
		return fault.New("%s is damaged", t.storage.Address(t.path(stateFile))).Fix("delete it, and set write: replace to have the table loaded again")
	}
	return err
}

func (t *table) writeState() error {
	return t.storage.Write(t.ctx, t.path(stateFile), func(w io.Writer) error { return json.NewEncoder(w).Encode(t.state) })
}

// partName sorts by sequence number. Piece counts the files of a partition, which is 0 for changes.
func (t *table) partName(partition, piece int) string {
	return fmt.Sprintf("part-%019d-%05d-%04d%s", t.Sequence, partition, piece, t.format.Extension)
}

// ownName matches the names from partName, and the unfinished files that a crash leaves.
var ownName = regexp.MustCompile(`^\.?part-(\d{19})-\d{5,}-\d{4,}\.`)

// changesFolder is where files of changes go now.
func (t *table) changesFolder() string {
	layout := map[string]string{"date": "20060102", "hour": "20060102/15"}[t.Output.GroupDelta]
	return path.Join(deltaFolder, time.Now().UTC().Format(layout))
}

// part is a file that consumers read as the table's.
type part struct {
	name string
	// sequence is 0 if weir didn't write the file.
	sequence int64
	// unfinished is set for the hidden remains of a write.
	unfinished bool
}

func (t *table) parts(folders ...string) (parts []part, _ error) {
	for _, folder := range folders {
		entries, err := t.storage.List(t.ctx, t.path(folder), true)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			base := path.Base(entry.Name)
			if own := ownName.FindStringSubmatch(base); own != nil {
				sequence, _ := strconv.ParseInt(own[1], 10, 64) // One out of range is the highest.
				parts = append(parts, part{entry.Name, sequence, base[0] == '.'})
			} else if strings.HasPrefix(base, "part-") {
				parts = append(parts, part{name: entry.Name})
			}
		}
	}
	return parts, nil
}

// remove deletes the chosen files among those that weir wrote. It deletes the newest
// first, so that the remaining files are always a past state of the table.
func (t *table) remove(chosen func(part) bool) error {
	parts, err := t.parts(initialFolder, deltaFolder)
	for i := len(parts) - 1; i >= 0 && err == nil; i-- {
		if parts[i].sequence != 0 && chosen(parts[i]) {
			err = t.storage.Remove(t.ctx, parts[i].name)
		}
	}
	return err
}
