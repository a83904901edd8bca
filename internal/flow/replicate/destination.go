package replicate

import (
	"context"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

// destination is where a flow's rows go: into tables of the store (local), or into another system (outbound).
// The rest of the package loads, publishes and applies through it, and does not know which it has.
type destination interface {
	can() capabilities
	planner
	loader
	writer
	reader
}

// capabilities say what a destination can do beyond taking rows.
type capabilities struct {
	// keepDrafts: its drafts are in the store. There a draft outlasts a run and takes changes, and so does its table meanwhile.
	keepDrafts bool
	// editRows: it can empty a table, and mask, convert or drop a column of the rows that it has.
	editRows bool
	// lookUpRows: a query can join its rows, without copying them all first.
	lookUpRows bool
	// readBack: its rows can be read at all.
	readBack bool
	// checkKeys: it notices two rows with the same key.
	checkKeys bool
	// excludeOthers: no other program can add rows to a flow's table.
	excludeOthers bool
}

// planner is a destination's part in making a plan. A pass calls the methods in this order.
type planner interface {
	// recover finds out what became of the writes that a crash or an error has cut short.
	recover(ctx context.Context, r *run) error
	// readState fills in what the store knows of an object's target.
	readState(tx *store.Tx, flow ident.Name, o *object) error
	// inspect checks that the tables are as the flow left them.
	inspect(ctx context.Context, objects []*object) error
	// unpad trims the rows that were stored with their padding. It returns errRestartPass if that changed any table.
	unpad(ctx context.Context, r *run, p *plan) error
}

// loader fills drafts.
type loader interface {
	// nextSequence returns the number of an object's next write, or 0 if writes have no numbers.
	nextSequence(o *object) int64
	// beginLoad makes room for a load whose draft record has been saved.
	beginLoad(r *run, l *load) error
	// loadPartitions copies partitions into their drafts, and then commits them as done.
	loadPartitions(ctx context.Context, c copier, session *store.Session, copies []*partitionCopy) error
	// abortLoad removes what a failed load has written, unless a later one can use it.
	abortLoad(ctx context.Context, l *load)
}

// writer is a destination's part in a commit.
type writer interface {
	// send makes the writes that can't be part of the store's transaction. It comes before that, and only once.
	send(ctx context.Context, a *applier, ready []*publication) error
	// apply brings a table to the position that its staged changes lead to.
	apply(ctx context.Context, tx *commitTx, t *follower) error
	// publish brings a complete draft into its table, and drops the draft.
	publish(ctx context.Context, tx *commitTx, p *publication, draft *store.Table) error
	// verify compares a complete draft with its table, repairs the table if that was asked for, and drops the draft.
	verify(ctx context.Context, tx *commitTx, p *publication, draft *store.Table) error
}

// reader reads a table back. It needs the capability readBack.
type reader interface {
	// storedRows returns a relation with at least some columns of a table. Rows that have to be copied for that go through spool.
	storedRows(ctx context.Context, o *object, table *store.Table, columns []change.Column, spool spool) (string, error)
	// normalizer returns nil if the destination stores all values of these columns as they are given.
	normalizer(ctx context.Context, o *object, columns []change.Column) (roundTrip, error)
}

// spool feeds rows to a query on duck.Appended, and returns a temporary table with the result.
type spool func(query string, columns []change.Column, rows connector.Rows) (table string, err error)

// roundTrip calls take with the rows as the destination would give them back, such as 'a  ' for 'a' in a char(3).
type roundTrip func(columns []change.Column, rows connector.Rows, take func([]change.Column, connector.Rows) error) error

// newDestination returns a flow's destination. With a nil target, an outbound one inspects nothing, and serves only for making a plan.
func newDestination(f Flow, flowID string, target connector.Target) destination {
	if f.Outbound() {
		return &outbound{flow: f, flowID: flowID, target: target}
	}
	return local{}
}

// into returns where the load's rows go. A verification keeps its copy of the source in the store.
func (l *load) into() destination {
	if l.verification != nil {
		return local{}
	}
	return l.destination
}

// into returns where the follower's changes go. A draft that takes changes is always in the store.
func (t *follower) into() destination {
	if t.table.Draft {
		return local{}
	}
	return t.destination
}
