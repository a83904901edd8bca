package sqlserver

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
)

// comparing is a Dialect's Comparing. It applies the collation before the cast, since the cast converts by the collation's code page.
func comparing(r *sqldb.Relation, c connector.Comparison, pairs [][2]string) string {
	rows := make([]string, len(pairs))
	for i, pair := range pairs {
		rows[i] = fmt.Sprintf("(%d, %s, %s)", i, exactLiteral(pair[0]), exactLiteral(pair[1]))
	}
	typed := func(text string, o connector.Operand) string {
		d := r.Column(o.Column)
		if d.Collation == "" {
			return text
		}
		return fmt.Sprintf("cast(%s collate %s as %s)", text, d.Collation, comparedAs(d, o.Derived))
	}
	constant := func(text string) string {
		// Against Unicode, a varchar under one of the SQL_ collations would sort by other rules.
		if sqldb.ASCII(text) && !strings.Contains(text, `\`) {
			return literal(text)[len("N"):]
		}
		return exactLiteral(text)
	}
	return sqldb.Comparing(c, "(values "+strings.Join(rows, ", ")+") pairs(i, a, b)", typed, constant)
}

// comparedAs gives a char(n) its padding back, which LIKE sees.
func comparedAs(d sqldb.Declaration, derived bool) string {
	switch column := codec(d); {
	case column.Padded && !derived:
		return column.Declared
	case d.Type == "char", d.Type == "varchar", d.Type == "text":
		return "varchar(max)"
	}
	return "nvarchar(max)"
}

// exactLiteral writes a text in hexadecimal. Between quotes, the server drops a backslash before a line break.
func exactLiteral(text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return fmt.Sprintf("cast(0x%x as nvarchar(max))", encoded)
}
