package replicate

import (
	"cmp"
	"context"
	"errors"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
)

// weir trims the padding of char(n) values. If a record's column has no Padding and the source's has, its rows were stored untrimmed.
// The Recipe differs too, so the table is loaded again. But a load changes neither its history nor the rows that it keeps,
// and a padded key would stay beside the trimmed one. So the stored values are trimmed first.

// hadPadding reports whether a source's column was padded in the rows of a record.
func (o *object) hadPadding(was *state.Record, c connector.Column) bool {
	if was == nil || c.Padding == "" {
		return false
	}
	then := was.ColumnNamed(cmp.Or(o.columns.renamed[c.Name], c.Name))
	return then != nil && then.Padding == ""
}

// storedPadding returns the padding that each of the target's columns still has in the rows of a record.
func (o *object) storedPadding(was *state.Record) connector.Paddings {
	return o.shape.Unpadded(func(c connector.Column) bool { return o.hadPadding(was, c) })
}

// keepsByKey reports whether the table holds rows that a load leaves alone, and that their key tells apart.
func (o *object) keepsByKey() bool {
	return o.keepsRows() && len(o.shape.Target.Key) > 0 && (o.Write != project.Append || o.source.method != "")
}

// checkPaddedKey refuses to write rows beside the same ones under a padded key: one that is masked, or any if the padding stays.
func (o *object) checkPaddedKey(flow ident.Name, stays bool) error {
	if o.live.record == nil || !o.keepsByKey() {
		return nil
	}
	for i, name := range o.shape.Source.Key {
		masked := o.live.record.Masks[o.shape.Target.Key[i]] != ""
		if !o.hadPadding(o.live.record, *state.FindColumn(o.shape.Source.Columns, name)) || !stays && !masked {
			continue
		}
		o.target.dropsPaddedKeys = o.allowsDataLoss()
		if o.reloading() {
			continue
		}
		safe := "once no key there has it"
		if masked {
			safe = "only if every key fills its column, so that no hash changes"
		}
		return fault.New("the key %s of %s now arrives without its padding, which weir can't take off the rows that %s keeps", name, o.source.table.Ref, o.Target).
			Fix("`weir reload %s %s --allow-data-loss` keeps only the source's rows; leave that flag out %s", flow.Name, o.objectFlag(), safe)
	}
	return nil
}

// MayHavePaddedKey reports whether the table of a shipment may have rows whose keys still have some padding.
func (r *Runner) MayHavePaddedKey(ctx context.Context, p *project.Project, s Shipment, padding connector.Paddings) (padded bool, err error) {
	err = r.inspectReadOnly(ctx, p, s, func(target connector.Target, table connector.TargetTable, current connector.TargetState) (err error) {
		if current.Filled || current.Written > 0 {
			padded, err = mayHavePaddedKey(ctx, target, table, padding)
		}
		return err
	})
	return padded, err
}

// mayHavePaddedKey reads a filled table's keys, if the target allows that.
func mayHavePaddedKey(ctx context.Context, target connector.Target, table connector.TargetTable, padding connector.Paddings) (bool, error) {
	table.Columns = table.KeyColumns()
	if len(padding.Of(table.Key)) == 0 {
		return false, nil
	}
	reader, ok := target.(connector.Reader)
	if !ok {
		return true, nil
	}
	columns, rows, err := reader.Read(ctx, table)
	if err != nil {
		return false, err
	}
	found := errors.New("a key has padding")
	err = rows(func(batch *change.Batch) error {
		for i, c := range columns {
			if padding[c.Name] != "" && c.Type == change.Varchar && padding[c.Name].In(&batch.Vectors[i]) {
				return found
			}
		}
		return nil
	})
	if errors.Is(err, found) {
		return true, nil
	}
	return false, err
}
