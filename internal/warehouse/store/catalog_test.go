package store_test

import (
	"testing"

	"weir/internal/warehouse/store"
)

func TestDocumentsKeepAnyText(t *testing.T) {
	texts := []string{"it's", `\`, `\'`, `"`, "'; --", "/* ? $1 $$", "\u00a0'\u00a0\u2003\u3000\ufeff\u200b", "a'\n'b\r", "👍"}
	dir := t.TempDir()
	f := open(t, dir)
	for _, version := range []string{"old", "new\x00"} {
		f.update(func(tx *store.Tx) error {
			for _, text := range texts {
				if err := tx.Documents.Put("test/"+text, version+text); err != nil {
					return err
				}
			}
			return nil
		})
	}
	f.Close()
	f = open(t, dir)
	f.expect("select count(*) = count(distinct key) from _weir.documents where key like 'test/%'", "true")
	f.update(func(tx *store.Tx) error {
		for _, text := range texts {
			var got string
			if _, err := tx.Documents.Get("test/"+text, &got); err != nil || got != "new\x00"+text {
				t.Errorf("%q came back as %q: %v", text, got, err)
			}
		}
		return nil
	})
}
