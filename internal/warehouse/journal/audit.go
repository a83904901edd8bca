package journal

import (
	"database/sql"
	"encoding/json"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
)

// Record adds an entry to the audit log and sets its ID, or if it has one, updates its space and outcome.
func (j *Journal) Record(e *api.AuditEntry) error {
	return j.explain(j.db.QueryRow(`insert into audit values (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?)
		on conflict do update set folded = excluded.folded, space = excluded.space, outcome = excluded.outcome returning id`,
		e.ID, e.Time.UnixMilli(), e.User, e.Address, e.Action, ident.Fold(e.Space), e.Space, e.Detail, e.Outcome).Scan(&e.ID))
}

// Audit returns the chosen entries of some spaces, or of all for nil, the newest first.
func (j *Journal) Audit(r api.AuditRequest, spaces []string) ([]api.AuditEntry, error) {
	return list(j, func(rows *sql.Rows) (e api.AuditEntry, err error) {
		var at int64
		err = rows.Scan(&e.ID, &at, &e.User, &e.Address, &e.Action, &e.Space, &e.Detail, &e.Outcome)
		e.Time = time.UnixMilli(at).UTC()
		return e, err
	}, `select id, time, user, address, action, space, detail, outcome from audit
		where id < iif(?1, ?1, 1 << 62) and (?2 = '' or user = ?2) and (?3 is null or folded in (select value from json_each(?3)))
		order by id desc limit ?4`, r.Before, r.User, jsonList(spaces, ident.Fold), r.Limit)
}

// PruneAudit forgets the entries from before a time.
func (j *Journal) PruneAudit(before time.Time) error {
	_, err := j.db.Exec("delete from audit where id < coalesce((select id from audit where time >= ? order by id limit 1), 1 << 62)", before.UnixMilli())
	return j.explain(err)
}

// jsonList returns spaces, each as spelled by a function, as a JSON array, or NULL for nil.
func jsonList(spaces []string, spell func(string) string) any {
	if spaces == nil {
		return nil
	}
	words := make([]string, len(spaces))
	for i, space := range spaces {
		words[i] = spell(space)
	}
	text, _ := json.Marshal(words) // strings always encode
	return string(text)
}
