package load

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// prepareOpen looks at the open table of the job's name, if there is one or one is declared.
func (j *Job) prepareOpen(ctx context.Context, tx *store.Tx) (err error) {
	declared := j.Project.Table(j.name)
	if declared.Open && !query.IsOpen(tx, j.name) {
		if err := query.DeployOpen(ctx, tx, declared); err != nil {
			return err
		}
	}
	j.open = query.IsOpen(tx, j.name)
	if !j.open {
		return nil
	}
	if j.existing, err = query.OpenSchema(ctx, tx.Conn, j.name); err != nil {
		return err
	} else if len(declared.Key) > 0 {
		j.existing.Key = declared.Key
	}
	rows, err := tx.Int(ctx, "select count(*) from (from "+j.name.SQL()+" limit 1)")
	j.hasRows = rows > 0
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
	rows, filled := "("+draft.Current()+")", change.Schema{Key: draft.Key}
	list := make([]string, len(draft.Columns))
	for i, c := range draft.Columns {
		value, to := ident.Quote(c.Name), j.existing.Columns[j.existing.Index(c.Name)]
		list[i], filled.Columns = fmt.Sprintf("%s::%s as %[1]s", value, to.Type), append(filled.Columns, to)
		if to.Type == c.Type {
			continue
		}
		bad, err := tx.Texts(ctx, fmt.Sprintf("select %s::varchar from %s where not %s limit 1", value, rows, diff.Fits(value, c.Type, to.Type)))
		if err != nil {
			return counts, err
		} else if len(bad) > 0 {
			return counts, fault.New("%s: column %s holds %.80q, which is not a valid %s", j.Object, c.Name, bad[0], to.Type).Fix("correct it, or widen the column of %s", j.name)
		}
	}
	counts, err = query.WriteOpen(ctx, tx, j.name, j.Write, "(select "+strings.Join(list, ", ")+" from "+rows+")", filled)
	return counts, fault.At(j.name.String(), query.Plain(err))
}
