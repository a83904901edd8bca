package postgres

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// untranslatable reports whether the server could not send a text as UTF-8. It then names neither table nor row.
func untranslatable(err error) bool { return hasCode(err, "22021") || hasCode(err, "22P05") }

// disableEncodingCheck has a database without an encoding send its texts unchecked, so that a bad one
// fails only its own table and not the whole stream. It reports whether the database is one.
func (c *conn) disableEncodingCheck(ctx context.Context) (bool, error) {
	if c.ParameterStatus("server_encoding") != "SQL_ASCII" {
		return false, nil
	}
	_, err := c.exec(ctx, "set client_encoding = 'SQL_ASCII'")
	return true, err
}

func notText(table connector.Table, column int, show func(column int) string) error {
	row := ""
	if len(table.Key) > 0 {
		row = " of the row with " + strings.ToValidUTF8(describeKey(table, show), "?")
	}
	return fault.New("%s: column %s%s holds bytes that can't be read as UTF-8 text", table.Ref, table.Columns[column].Name, row).
		Fix("correct the value in the source, or exclude the column")
}

// findBadText raises an error whose message is the place of the column, and then the values of the key in hexadecimal.
const findBadText = `
declare
	weir_row record;
	weir_place int;
begin
	for weir_row in select %s from %s t where %s loop
		%s
	end loop;
exception when character_not_in_repertoire or untranslatable_character then
	raise sqlstate '` + foundBadText + `' using message = concat_ws(',', weir_place%s);
end`

const foundBadText = "WR001"

// explainBadText looks for the row of an untranslatable text. If it can't find one, it returns the server's own error.
func (s *source) explainBadText(ctx context.Context, table connector.Table, cause error) error {
	var selected []string
	var tests, key strings.Builder
	for i, column := range table.Columns {
		selected = append(selected, fmt.Sprintf("concat(t.%s) as c%d", ident.Quote(column.Name), i))
		if column.Type == change.Varchar || column.Type == change.JSON {
			fmt.Fprintf(&tests, "weir_place := %d; perform convert_to(weir_row.c%[1]d, 'UTF8'); ", i)
		}
	}
	for _, name := range table.Key {
		fmt.Fprintf(&key, ", encode(convert_to(weir_row.c%d, 'SQL_ASCII'), 'hex')", table.Schema().Index(name))
	}
	err := s.borrow(ctx, func(c *conn) error {
		block := fmt.Sprintf(findBadText, strings.Join(selected, ", "), quoted(table.Ref), cmp.Or(c.where(table), "true"), tests.String(), key.String())
		_, err := c.exec(ctx, "do "+ident.Literal(block))
		return err
	})
	found, ok := errors.AsType[serverError](err)
	if !ok || found.Code != foundBadText {
		return cause
	}
	fields := strings.Split(found.Message, ",")
	place, _ := strconv.Atoi(fields[0]) // The block writes both number and digits.
	values := map[int][]byte{}
	for i, name := range table.Key {
		values[table.Schema().Index(name)], _ = hex.DecodeString(fields[i+1])
	}
	return notText(table, place, func(column int) string { return string(values[column]) })
}
