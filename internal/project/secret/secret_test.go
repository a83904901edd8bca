package secret_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"weir/internal/project/secret"
)

func TestRedact(t *testing.T) {
	for _, c := range []struct {
		part        secret.Part
		typed, want string
	}{
		{"", "me", "me"},
		{secret.Whole, "pw", "<secret>"},
		{secret.Whole, "Bearer ${TOKEN}", "Bearer ${TOKEN}"},
		{"misspelled", "db://me:pw@host", "<secret>"},
		{secret.Passwords, "db://me:p@w@host/erp?ssl=on&password=pw", "db://me:<secret>@host/erp?ssl=on&password=<secret>"},
		{secret.Passwords, "db://me:${PASSWORD}@host", "db://me:${PASSWORD}@host"},
		{secret.Passwords, "host=db password='p w' user=me", "host=db password=<secret> user=me"},
		{secret.Options, "https://host?sap-client=100&sig=pw", "https://host?sap-client=100&sig=<secret>"},
		{secret.Options, "${BASE}?sig=pw", "${BASE}?sig=<secret>"},
		{secret.Parameters, "sc://host/;key=pw", "sc://host/;<secret>"},
		{secret.AllButHost, "https://pw@host/hooks/pw", "https://<secret>@host/<secret>"},
		{secret.AllButHost, "https://host/pw@x", "https://<secret>"},
	} {
		assert.Equal(t, c.want, c.part.Redact(c.typed))
	}
}
