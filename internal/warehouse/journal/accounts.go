package journal

import (
	"database/sql"
	"encoding/json"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
)

const accountsSchema = `
create table users (
	name text primary key collate nocase,
	password text not null, -- its hash, or empty
	created integer not null
);
create table grants (
	user text not null collate nocase references users on delete cascade,
	folded text not null,
	space text not null,
	role text not null,
	primary key (user, folded)
) without rowid;
create table tokens (
	id integer primary key autoincrement,
	hash blob not null unique,
	user text collate nocase references users on delete cascade, -- null for the owner
	parent integer references tokens on delete cascade,
	session integer not null,
	label text not null,
	created integer not null, expires integer, used integer
);
create index tokens_by_parent on tokens (parent);
create table audit (
	id integer primary key autoincrement,
	time integer not null,
	user text not null collate nocase,
	address text not null, action text not null,
	folded text not null, space text not null,
	detail text not null, outcome text not null
);
`

// Account is a user with the hash of the password, if there is one.
type Account struct {
	api.User
	Password string
}

// Accounts returns all users, by name.
func (j *Journal) Accounts() ([]Account, error) { return j.accounts("true") }

// Account returns a user, or nil.
func (j *Journal) Account(name string) (*Account, error) { return first(j.accounts("name = ?", name)) }

func (j *Journal) accounts(where string, args ...any) ([]Account, error) {
	return list(j, func(rows *sql.Rows) (a Account, err error) {
		var created int64
		var grants []byte
		if err := rows.Scan(&a.Name, &a.Password, &created, &grants); err != nil {
			return a, err
		}
		a.HasPassword, a.CreatedAt = a.Password != "", time.UnixMilli(created).UTC()
		return a, json.Unmarshal(grants, &a.Grants)
	}, `select name, password, created,
		(select json_group_array(json_object('space', space, 'role', role) order by folded) from grants where user = name)
		from users where `+where+" order by name", args...)
}

// execDurably runs a statement that a power cut must not undo.
func (j *Journal) execDurably(statement string, args ...any) error {
	return j.durably(func(tx *sql.Tx) error {
		_, err := tx.Exec(statement, args...)
		return err
	})
}

// AddUser adds a user whose name is free.
func (j *Journal) AddUser(name, password string) error {
	return j.execDurably("insert into users values (?, ?, ?)", name, password, time.Now().UnixMilli())
}

// RemoveUser removes a user's grants and tokens too.
func (j *Journal) RemoveUser(name string) error {
	return j.execDurably("delete from users where name = ?", name)
}

// SetPassword stores a password's hash, and ends the user's sessions.
func (j *Journal) SetPassword(name, password string) error {
	return j.execDurably("update users set password = ? where name = ?; delete from tokens where session and user = ?", password, name, name)
}

// Grant sets a user's role in a space.
func (j *Journal) Grant(user string, g api.Grant) error {
	return j.execDurably("insert or replace into grants values (?, ?, ?, ?)", user, ident.Fold(g.Space), g.Space, g.Role)
}

// Revoke removes a user's role in a space.
func (j *Journal) Revoke(user, space string) error {
	return j.execDurably("delete from grants where user = ? and folded = ?", user, ident.Fold(space))
}

// Token is a token or a browser's session, without its secret. The owner's has no User.
type Token struct {
	api.Token
	// Parent is the token that it was made with and ends with, or 0.
	Parent  int64
	Session bool
}

// AddToken stores a token by the hash of its secret, sets its ID, and forgets the sessions that have expired.
func (j *Journal) AddToken(t *Token, hash []byte) error {
	var expires *int64
	if t.ExpiresAt != nil {
		expires = new(t.ExpiresAt.UnixMilli())
	}
	return j.durably(func(tx *sql.Tx) error {
		if _, err := tx.Exec("delete from tokens where session and expires < ?", t.CreatedAt.UnixMilli()); err != nil {
			return err
		}
		return tx.QueryRow(`insert into tokens (hash, user, parent, session, label, created, expires)
			values (?, nullif(?, ''), nullif(?, 0), ?, ?, ?, ?) returning id`,
			hash, t.User, t.Parent, t.Session, t.Label, t.CreatedAt.UnixMilli(), expires).Scan(&t.ID)
	})
}

// TokenByHash returns a token or session, or nil.
func (j *Journal) TokenByHash(hash []byte) (*Token, error) { return first(j.tokens("hash = ?", hash)) }

// Tokens returns a user's tokens, or all users' for the empty name. Sessions are left out.
func (j *Journal) Tokens(user string) ([]Token, error) {
	return j.tokens("not session and user is not null and (?1 = '' or user = ?1)", user)
}

func (j *Journal) tokens(where string, args ...any) ([]Token, error) {
	moment := func(ms *int64) *time.Time {
		if ms == nil {
			return nil
		}
		return new(time.UnixMilli(*ms).UTC())
	}
	return list(j, func(rows *sql.Rows) (t Token, err error) {
		var created int64
		var expires, used *int64
		err = rows.Scan(&t.ID, &t.User, &t.Parent, &t.Session, &t.Label, &created, &expires, &used)
		t.CreatedAt, t.ExpiresAt, t.UsedAt = *moment(&created), moment(expires), moment(used)
		return t, err
	}, "select id, coalesce(user, ''), coalesce(parent, 0), session, label, created, expires, used from tokens where "+where+" order by id", args...)
}

// UseToken notes that a token was used just now.
func (j *Journal) UseToken(id int64) error {
	_, err := j.db.Exec("update tokens set used = ? where id = ?", time.Now().UnixMilli(), id)
	return j.explain(err)
}

// RemoveToken removes a token or session, and all that were made with it.
func (j *Journal) RemoveToken(id int64) error {
	return j.execDurably("delete from tokens where id = ?", id)
}

// RemoveOwnersTokens removes the owner's tokens and sessions.
func (j *Journal) RemoveOwnersTokens() error {
	return j.execDurably("delete from tokens where user is null")
}
