package edit

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/project/yamledit"
)

// Declaration returns one as it is typed, without its secrets.
func (f *Files) Declaration(kind, space, name string) (api.Declaration, error) {
	d, name, err := f.find(kind, space, name)
	if err != nil {
		return api.Declaration{}, err
	}
	if d == nil {
		return api.Declaration{}, fault.Invalidf("the files have no %s %s", strings.ReplaceAll(kind, "_", " "), name)
	}
	value := d.value().Get(sectionOf(kind)).Get(name)
	shown := api.Declaration{Entry: d.entry(kind, name, value)}
	shown.YAML, shown.Line = d.file.Excerpt(d.index, sectionOf(kind), name)
	if kind == Connection {
		// Its comments are left out too, as they may hold an earlier password.
		if value, err = redact(f.folder.Types, value); err != nil {
			return shown, err
		}
		shown.YAML = yamledit.Render(name, value)
	}
	if shown.Scripts, err = f.scripts(d, value); err != nil {
		return shown, err
	}
	shown.Value = value.JSON()
	state, err := json.Marshal([]any{shown.Value, shown.YAML, shown.Scripts})
	sum := sha256.Sum256(state)
	shown.Revision = hex.EncodeToString(sum[:12])
	return shown, err
}
