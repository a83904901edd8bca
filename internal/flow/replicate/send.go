package replicate

import (
	"cmp"
	"context"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
)

// Shipment is rows that a flow writes once to a table of a connection.
type Shipment struct {
	Flow                        ident.Name
	Connection, Container, Name string
	Output                      project.Output
	Write                       project.Write
	AllowEmpty                  bool
	// Schema has only the key's columns if the rows say which to delete.
	Schema change.Schema
	// Count is how many Rows there are. They have the types that change.Carriers gives.
	Count int64
	Rows  connector.Rows
}

// CheckSend finds what would make Send fail, and writes nothing.
func (r *Runner) CheckSend(ctx context.Context, p *project.Project, s Shipment) error {
	return r.inspectReadOnly(ctx, p, s, func(connector.Target, connector.TargetTable, connector.TargetState) error { return nil })
}

// inspectReadOnly is inspectShipment for work that writes nothing, by a flow that may never have run.
func (r *Runner) inspectReadOnly(ctx context.Context, p *project.Project, s Shipment, work func(connector.Target, connector.TargetTable, connector.TargetState) error) error {
	c, err := r.controls(ctx, s.Flow)
	if err != nil {
		return err
	}
	c.ID = cmp.Or(c.ID, newID(r.store.ID(), s.Flow.Name))
	return r.inspectShipment(ctx, p, s, c, work)
}

// Send writes a shipment, atomically if the target allows that.
func (r *Runner) Send(ctx context.Context, p *project.Project, s Shipment) (counts change.Counts, err error) {
	c, err := r.editControls(ctx, Flow{ReplicationFlow: &project.ReplicationFlow{Meta: project.Meta{Name: s.Flow}}}, func(*state.Controls) error { return nil })
	if err != nil {
		return counts, err
	}
	err = r.inspectShipment(ctx, p, s, c, func(target connector.Target, table connector.TargetTable, current connector.TargetState) (err error) {
		table.Written, table.Sequence = current.Written, max(time.Now().UnixMicro(), current.Written+1)
		switch filled := current.Filled || current.Written > 0; {
		case s.Write == project.Delete && (s.Count == 0 || !filled):
			return nil
		case s.Write == project.Delete:
			counts.Deleted = s.Count
			return target.Apply(ctx, []connector.Delivery{{TargetTable: table, Count: s.Count, Changes: func(emit connector.Emit) error {
				return s.Rows(func(keys *change.Batch) error { return emit(change.WithOp(keys, change.Delete)) })
			}}})
		case s.Write == project.Replace && s.Count == 0 && filled && !s.AllowEmpty:
			return fault.New("there are no rows, and writing them would empty %s", table.Ref).Fix("if that is right, set allow_empty: true")
		}
		if err = target.Draft(ctx, table, false); err == nil {
			err = target.Load(ctx, table, 1, s.Rows)
		}
		if err == nil {
			counts, err = target.Publish(ctx, table, s.Write)
		}
		if err != nil {
			abortWrite(ctx, target, table)
		}
		return err
	})
	return counts, err
}

func (r *Runner) inspectShipment(ctx context.Context, p *project.Project, s Shipment, c state.Controls, work func(connector.Target, connector.TargetTable, connector.TargetState) error) error {
	target, release, err := r.ConnectTarget(ctx, p, s.Connection)
	if err != nil {
		return err
	}
	defer release()
	table := targetTable(s.Output, c.ID, ident.Outside(s.Connection, s.Container, s.Name), s.Schema)
	table.Write = s.Write
	found, err := target.Inspect(ctx, []connector.TargetTable{table})
	if err == nil {
		if err = found[0].Problem; err == nil {
			err = work(target, table, found[0])
		}
	}
	return fault.At("connection "+s.Connection, err)
}
