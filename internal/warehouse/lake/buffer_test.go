package lake

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/files/iceberg"
	"weir/internal/project"
)

func receipt(before, sequence int64, write project.Write) Receipt {
	return Receipt{WriteID: WriteID{"flow", sequence}, Before: before, Write: write, Layout: Layout{}.With(schema)}
}

func TestPendingWritesGoOnWhereTheTableEnds(t *testing.T) {
	unknownType := receipt(0, 1, "")
	unknownType.Layout.Columns[0].Type = "no such type"
	for name, c := range map[string]struct {
		merged   int64
		receipts []Receipt
		pending  []int64 // nil is a gap
	}{
		"all":                        {0, []Receipt{receipt(0, 1, ""), receipt(1, 5, "")}, []int64{1, 5}},
		"those after the last merge": {1, []Receipt{receipt(0, 1, ""), receipt(1, 5, "")}, []int64{5}},
		"one is lost":                {0, []Receipt{receipt(0, 1, ""), receipt(2, 3, "")}, nil},
		"the table was rolled back":  {1, []Receipt{receipt(2, 3, "")}, nil},
		"a load closes a gap":        {0, []Receipt{receipt(1, 2, ""), receipt(3, 4, project.Replace), receipt(4, 5, "")}, []int64{4, 5}},
		"an appending load does not": {0, []Receipt{receipt(3, 4, project.Append)}, nil},
		"one is damaged":             {0, []Receipt{unknownType}, nil},
	} {
		l, _ := inFolder(t)
		buffer := l.Buffer(orders)
		for _, r := range c.receipts {
			require.NoError(t, buffer.Add(t.Context(), r))
		}
		receipts, err := buffer.Pending(t.Context(), &Table{Merged: WriteID{"flow", c.merged}})
		if c.pending == nil {
			require.ErrorIs(t, err, ErrGap, name)
			continue
		}
		require.NoError(t, err, name)
		var pending []int64
		for _, r := range receipts {
			pending = append(pending, r.Sequence)
		}
		assert.Equal(t, c.pending, pending, name)
	}
}

func TestRemovingWritesLeavesTheOthers(t *testing.T) {
	l, _ := inFolder(t)
	buffer := l.Buffer(orders)
	for sequence := range int64(3) {
		require.NoError(t, buffer.Add(t.Context(), receipt(sequence, sequence+1, "")))
	}
	require.NoError(t, buffer.RemoveThrough(t.Context(), 1))
	require.NoError(t, buffer.RemoveAfter(t.Context(), 2))
	assert.Equal(t, []bool{false, true, false}, []bool{buffer.Has(t.Context(), 1), buffer.Has(t.Context(), 2), buffer.Has(t.Context(), 3)})
}

func TestAReceiptKeepsItsStoredNames(t *testing.T) {
	r := Receipt{WriteID: WriteID{"flow", 2}, Before: 1, Layout: Layout{}.With(change.Schema{}), Former: []string{"old"}, Files: []iceberg.File{{
		Path: "a.parquet", Format: parquet, Rows: 3, Size: 9, NullCounts: &[]iceberg.Stat[int64]{{Field: 1, Value: 2}},
	}}}
	text := string(must(json.Marshal(r)))
	assert.Contains(t, text, `{"writer":"flow","sequence":2,"before":1,"layout":{`)
	assert.Contains(t, text, `"last":0},"files":[{"Content":0,"Path":"a.parquet","Format":"PARQUET","Rows":3,"Size":9,`+
		`"Values":null,"Nulls":[{"Field":1,"Value":2}],"Least":null,"Greatest":null}],"former":["old"]}`)
}
