package shape

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"

	"weir/internal/change"
	"weir/internal/duck"
)

// masked returns HMAC-SHA-256 (RFC 2104) of a value's text, or of a blob's
// bytes, in hexadecimal. The key is in variables, so it is in no statement or error.
func masked(value string, t change.Type) string {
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
func fingerprint(key string) []byte { return hmac.New(sha256.New, []byte(key)).Sum(nil) }
