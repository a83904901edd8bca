package shape

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/sql/duck"
)

// Masked returns SQL for HMAC-SHA-256 (RFC 2104) of a value's text, or of a blob's
// bytes, in hexadecimal. The key is in variables, so it is in no statement or error.
func Masked(value string, t change.Type) string {
	if t != change.Blob {
		value = "encode((" + value + ")::varchar)"
	}
	return fmt.Sprintf("sha256(getvariable('_weir_outer') || unhex(sha256(getvariable('_weir_inner') || %s)))", value)
}

func setMaskKey(ctx context.Context, conn *duck.Conn, key string) error {
	var block [sha256.BlockSize]byte
	if len(key) > len(block) {
		sum := sha256.Sum256([]byte(key))
		key = string(sum[:])
	}
	for name, pad := range map[string]byte{"_weir_inner": 0x36, "_weir_outer": 0x5c} {
		clear(block[copy(block[:], key):])
		for i := range block {
			block[i] ^= pad
		}
		if _, err := conn.Exec(ctx, "set variable "+name+" = ?::blob", block[:]); err != nil {
			return err
		}
	}
	return nil
}

// fingerprint tells keys apart, and says no more of one than any masked value does.
func fingerprint(key string) string {
	return fmt.Sprintf("%.8x", hmac.New(sha256.New, []byte(key)).Sum(nil))
}

func (s *Shape) secretKey() bool {
	return slices.ContainsFunc(s.Source.Key, func(name string) bool { return slices.Contains(s.secret, name) })
}

// secretsRead returns the secret columns that the user's SQL reads.
func (s *Shape) secretsRead() []string {
	read := slices.Clone(s.filtered)
	for _, c := range s.columns {
		read = append(read, c.reads...)
	}
	slices.Sort(read)
	return slices.DeleteFunc(slices.Compact(read), func(name string) bool { return !slices.Contains(s.secret, name) })
}

// Redact takes the values of masked and excluded columns out of an error, and returns it.
func (s *Shape) Redact(err error) error {
	if failure, ok := errors.AsType[*duck.Error](err); ok && !failure.Machine {
		if secrets := s.secretsRead(); len(secrets) > 0 {
			failure.Message = fmt.Sprintf("the filter, an expression or a type fails on a row, and the cause is withheld since it may show a value of %s; "+
				"use try_cast or try in the SQL, or correct the row", strings.Join(secrets, " or "))
		}
	}
	if valueErr, ok := errors.AsType[*connector.ValueError](err); ok {
		if s.secretKey() {
			valueErr.Key = ""
		}
		if slices.Contains(s.secret, valueErr.Column.Name) {
			valueErr.Value = "a value"
		}
	}
	return err
}

// Hides reports whether a column of the source is masked or excluded.
func (s *Shape) Hides(column string) bool { return slices.Contains(s.secret, column) }
