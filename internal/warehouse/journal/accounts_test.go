package journal

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
)

func addToken(t *testing.T, j *Journal, hash string, token Token) Token {
	t.Helper()
	token.CreatedAt = noon
	require.NoError(t, j.AddToken(&token, []byte(hash)))
	return token
}

// validTokens returns those of the hashes that the journal knows.
func validTokens(j *Journal, hashes ...string) (valid []string) {
	for _, hash := range hashes {
		if must(j.TokenByHash([]byte(hash))) != nil {
			valid = append(valid, hash)
		}
	}
	return valid
}

func TestAUserHasOneRoleInEachSpace(t *testing.T) {
	j := open(t)
	require.NoError(t, j.AddUser("Ana", "hash"))
	require.Error(t, j.AddUser("ANA", ""), "names differ by more than case")
	for _, grant := range []api.Grant{{Space: "SALES", Role: "viewer"}, {Space: "Sales", Role: "modeler"}, {Space: "HR", Role: "viewer"}} {
		require.NoError(t, j.Grant("ana", grant))
	}
	require.NoError(t, j.Revoke("ana", "hr"))

	account := must(j.Account("ana"))
	assert.True(t, account.HasPassword)
	assert.Equal(t, []api.Grant{{Space: "Sales", Role: "modeler"}}, account.Grants)

	require.NoError(t, j.RemoveUser("ana"))
	require.NoError(t, j.AddUser("Ana", ""))
	assert.Empty(t, must(j.Accounts())[0].Grants, "a new user of the same name inherits nothing")
}

func TestTokensEndWithWhatTheyCameFrom(t *testing.T) {
	j, ana := open(t), api.Token{User: "ana"}
	require.NoError(t, j.AddUser("ana", "hash"))
	addToken(t, j, "expired", Token{Token: api.Token{User: "ana", ExpiresAt: new(noon.Add(-time.Hour))}, Session: true})
	addToken(t, j, "owner", Token{})
	addToken(t, j, "session", Token{Token: ana, Session: true})
	parent := addToken(t, j, "parent", Token{Token: ana})
	addToken(t, j, "child", Token{Token: ana, Parent: parent.ID})
	other := addToken(t, j, "other", Token{Token: ana})
	valid := func() []string { return validTokens(j, "expired", "owner", "session", "parent", "child", "other") }
	assert.Equal(t, []string{"owner", "session", "parent", "child", "other"}, valid())

	require.NoError(t, j.RemoveToken(parent.ID))
	require.NoError(t, j.UseToken(other.ID))
	listed := must(j.Tokens(""))
	require.Len(t, listed, 1, "sessions and the owner's tokens are not listed")
	assert.NotNil(t, listed[0].UsedAt)

	require.NoError(t, j.SetPassword("ana", "another"))
	assert.Equal(t, []string{"owner", "other"}, valid())
	require.NoError(t, j.RemoveOwnersTokens())
	assert.Equal(t, []string{"other"}, valid())
	require.NoError(t, j.RemoveUser("ana"))
	assert.Empty(t, valid())
}

func TestTheAuditLogIsChosenBySpaceAndUserAndPrunedByAge(t *testing.T) {
	j := open(t)
	entries := []api.AuditEntry{{User: "ana", Space: "Sales", Time: noon}, {User: "ben", Space: "HR", Time: noon.Add(time.Hour)}}
	for i := range entries {
		require.NoError(t, j.Record(&entries[i]))
	}
	entries[0].Outcome = "denied"
	require.NoError(t, j.Record(&entries[0]))

	all := api.AuditRequest{Limit: 10}
	assert.Equal(t, []api.AuditEntry{entries[1], entries[0]}, must(j.Audit(all, nil)))
	assert.Equal(t, entries[:1], must(j.Audit(all, []string{"SALES"})))
	assert.Empty(t, must(j.Audit(all, []string{})))
	assert.Equal(t, entries[1:], must(j.Audit(api.AuditRequest{User: "BEN", Limit: 10}, nil)))
	require.NoError(t, j.PruneAudit(noon.Add(time.Minute)))
	assert.Equal(t, entries[1:], must(j.Audit(all, nil)))
}
