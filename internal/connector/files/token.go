package files

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"weir/internal/files/storage"
	"weir/internal/project"
)

const hashBytes = 6

// rulesVersion goes up when the same file may give other values. Tables that were filled before are then read again.
const rulesVersion = 1

// version identifies one state of one file: a hash of its name, and a hash of its size, time and tag.
type version struct{ name, state [hashBytes]byte }

func versionOf(e storage.Entry) version {
	state := fmt.Sprint(e.Size, " ", e.Tag)
	if e.Tag == "" { // A tag changes with the content, and may stay when that is only uploaded again.
		state += fmt.Sprint(e.Modified.UnixNano())
	}
	return version{hash(e.Name), hash(state)}
}

func hash(text string) [hashBytes]byte {
	sum := sha256.Sum256([]byte(text))
	return [hashBytes]byte(sum[:])
}

// fileSet are the states of files, by their names.
type fileSet map[[hashBytes]byte][hashBytes]byte

func fileSetOf(entries []storage.Entry) fileSet {
	held := make(fileSet, len(entries))
	for _, entry := range entries {
		v := versionOf(entry)
		held[v.name] = v.state
	}
	return held
}

// has reports whether a file is held as it is now.
func (h fileSet) has(e storage.Entry) bool {
	v := versionOf(e)
	state, found := h[v.name]
	return found && state == v.state
}

// had reports whether a file is held as it is, or as it once was.
func (h fileSet) had(e storage.Entry) bool {
	_, found := h[hash(e.Name)]
	return found
}

// lacking returns the files that are not held as they are now.
func (h fileSet) lacking(entries []storage.Entry) []storage.Entry {
	return slices.DeleteFunc(slices.Clone(entries), h.has)
}

// token records which files a table holds, in 16 characters for each file.
type token struct {
	// Input is a hash of the keys by which the files were read.
	Input []byte `json:"input"`
	// Rules is the rulesVersion by which they were read.
	Rules int    `json:"rules,omitempty"`
	Files []byte `json:"files"`
	layout
}

// parseToken returns an empty token for a text that it can't parse.
func parseToken(text string) (t token) {
	if json.Unmarshal([]byte(text), &t) != nil {
		return token{}
	}
	return t
}

func (t token) fileSet() fileSet {
	held := fileSet{}
	for rest := t.Files; len(rest) >= 2*hashBytes; rest = rest[2*hashBytes:] {
		held[[hashBytes]byte(rest)] = [hashBytes]byte(rest[hashBytes:])
	}
	return held
}

// tokenOf returns the token of a table that holds the files, which have that layout.
func (o *object) tokenOf(entries []storage.Entry, l layout) string {
	t := token{Input: o.inputHash, Rules: rulesVersion, layout: l}
	for _, entry := range entries {
		v := versionOf(entry)
		t.Files = append(append(t.Files, v.name[:]...), v.state[:]...)
	}
	text, _ := json.Marshal(t) // it is texts and numbers
	return string(text)
}

// hashInput leaves out the keys that say which files are read and when, and not how.
func hashInput(in project.Input) []byte {
	in.Settle, in.Except, in.Secret = nil, nil, nil
	text, _ := json.Marshal(in) // Definitions are made to be stored as JSON.
	sum := hash(string(text))
	return sum[:]
}
