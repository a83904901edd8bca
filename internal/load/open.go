package load

import (
	"context"
	"fmt"

	"weir/internal/change"
	"weir/internal/diff"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/project"
	"weir/internal/query"
	"weir/internal/store"
)

// prepareOpen looks at the open table of the job's name, if there is one or one is declared.
func (j *Job) prepareOpen(ctx context.Context, tx *store.Tx) (err error) {
	declared := j.Project.Table(j.name)
	if declared.Open && !query.IsOpen(tx, j.name) {
		if err := query.DeployOpen(ctx, tx, declared); err != nil {
			return err
		}
	}
	if j.open = query.IsOpen(tx, j.name); !j.open {
		return nil
	}
	if j.was.Columns, err = tx.Describe(ctx, j.name.SQL()); err != nil {
		return err
	}
	rows, err := tx.Int(ctx, "select count(*) from (from "+j.name.SQL()+" limit 1)")
	j.was.Key, j.filled = declared.Key, rows > 0
	return err
}

// impliedBy has a file read in a table's types, so that a value which does not fit is named by its line.
func impliedBy(table change.Schema) map[string]string {
	types := map[string]string{}
	for _, c := range table.Columns {
		if t, ok := project.ParseType(string(c.Type)); ok && t != change.TimestampTZ {
			types[c.Name] = string(t)
		}
	}
	return types
}

func (j *Job) writeOpen(ctx context.Context, tx *store.Tx, draft *store.Table) (counts change.Counts, err error) {
	rows := "(" + draft.Current() + ")"
	for _, c := range draft.Columns {
		if to := j.was.Columns[j.was.Index(c.Name)].Type; to != c.Type {
			misfits, err := tx.Texts(ctx, fmt.Sprintf("select %s::varchar from %s where not %s limit 1", ident.Quote(c.Name), rows, diff.Fits(ident.Quote(c.Name), c.Type, to)))
			if err != nil {
				return counts, err
			} else if len(misfits) > 0 {
				return counts, fault.New("%s: column %s holds %.80q, which is no %s", j.Object, c.Name, misfits[0], to).Fix("correct it, or widen the column of %s", j.name)
			}
		}
	}
	switch j.Write {
	case project.Replace:
		counts.Deleted, err = tx.Exec(ctx, "delete from "+j.name.SQL())
	case project.Upsert:
		counts.Updated, err = tx.Exec(ctx, fmt.Sprintf("delete from %s t using %s d where %s", j.name.SQL(), rows, diff.Match("t", "d", draft.Key)))
	}
	if err != nil {
		return counts, err
	}
	counts.Inserted, err = tx.Exec(ctx, "insert into "+j.name.SQL()+" by name from "+rows)
	counts.Inserted = max(0, counts.Inserted-counts.Updated)
	return counts, fault.At(j.name.String(), err)
}
