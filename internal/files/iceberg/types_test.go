package iceberg_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"weir/internal/data/change"
	"weir/internal/files/iceberg"
)

func TestEachTypeIsStoredAsOneThatSparkReads(t *testing.T) {
	for of, name := range map[change.Type]string{
		change.SmallInt: "int", change.BigInt: "long", change.Decimal(38, 2): "decimal(38, 2)", change.TimestampTZ: "timestamptz", change.Blob: "binary",
		change.Time: "string", change.TimeTZ: "string", change.UUID: "string", change.Interval: "string", change.JSON: "string",
	} {
		assert.Equal(t, name, iceberg.TypeName(of))
		assert.True(t, iceberg.Field{Type: name}.Stores(of), of)
	}
}

func TestOtherProgramsTypesAreOnlyRead(t *testing.T) {
	for _, c := range []struct {
		field any
		as    change.Type
	}{
		{"time", change.Time},
		{"uuid", change.UUID},
		{"fixed[16]", change.Blob},
		{"decimal(39, 0)", change.JSON},
		{map[string]any{"type": "list", "element": "int"}, change.JSON},
	} {
		as, writable := iceberg.Field{Type: c.field}.ReadAs()
		assert.Equal(t, c.as, as, c.field)
		assert.False(t, writable, c.field)
	}
}
