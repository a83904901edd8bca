package kafka

import (
	"bytes"
	"slices"

	"weir/internal/data/change"
	"weir/internal/data/render"
)

// A message's key is the values of the row's key as text, joined by _. A backslash goes
// before each backslash, and before each _ of a key that has several columns. NULL is \N.

// keyWriter returns a function that appends a row's key. The batch starts with the schema's columns.
func keyWriter(schema change.Schema) func(dst []byte, batch *change.Batch, row int) []byte {
	indexes, texts := make([]int, len(schema.Key)), make([]render.Func, len(schema.Key))
	for i, name := range schema.Key {
		indexes[i] = schema.Index(name)
		texts[i] = render.Text(schema.Columns[indexes[i]].Type)
	}
	var text []byte
	return func(dst []byte, batch *change.Batch, row int) []byte {
		for i, index := range indexes {
			if i > 0 {
				dst = append(dst, '_')
			}
			if batch.Vectors[index].Null(row) {
				dst = append(dst, `\N`...)
				continue
			}
			text = texts[i](text[:0], &batch.Vectors[index], row)
			for _, b := range text {
				if b == '\\' || b == '_' && len(indexes) > 1 {
					dst = append(dst, '\\')
				}
				dst = append(dst, b)
			}
		}
		return dst
	}
}

// splitKey undoes that for a key of n columns. NULL is nil.
func splitKey(key []byte, n int) [][]byte {
	values := [][]byte{{}}
	for i := 0; i < len(key); i++ {
		last := &values[len(values)-1]
		switch b := key[i]; {
		case b == '_' && n > 1:
			values = append(values, []byte{})
		case b != '\\' || i+1 == len(key):
			*last = append(*last, b)
		case key[i+1] == 'N':
			*last, i = nil, i+1
		default:
			*last, i = append(*last, key[i+1]), i+1
		}
	}
	return values
}

// splitForeignKey splits a key from another producer. A backslash is taken literally, unless only weir's escaping gives n values.
func splitForeignKey(key []byte, n int) [][]byte {
	if n == 1 {
		return [][]byte{key}
	}
	if values := bytes.Split(key, []byte("_")); len(values) == n {
		return values
	}
	return splitKey(key, n)
}

// mayBeEscaped reports whether a key has a backslash that could be weir's escape, so that the key is ambiguous.
func mayBeEscaped(key []byte) bool {
	return bytes.Contains(key, []byte(`\\`)) || bytes.Contains(key, []byte(`\_`)) ||
		bytes.Contains(key, []byte(`\N`)) && slices.ContainsFunc(bytes.Split(key, []byte("_")), func(value []byte) bool { return string(value) == `\N` })
}
