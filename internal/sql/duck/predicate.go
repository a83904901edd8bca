package duck

/*
void weirPredicate(void *info, void *input, void *output);
*/
import "C"

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	c "github.com/duckdb/duckdb-go-bindings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// PredicateFunction is the scalar function behind a Predicate. It takes an ID and the two texts.
const PredicateFunction = "_weir_predicate"

// Predicate is a test of two texts that Go decides, for many pairs at a time. It may be called
// concurrently, with the context of the statement that asks, and has to copy any text that it keeps.
type Predicate func(ctx context.Context, pairs [][2]string) ([]bool, error)

// predicates are those of one connection.
type predicates struct {
	ids map[string]int64

	mu sync.Mutex
	// ctx is that of the running statement, and failure what a predicate has failed with in it.
	ctx     context.Context
	failure error
}

type definition struct {
	Predicate
	owner *predicates
}

// defined holds the definitions of all connections by ID.
var (
	predicatesByID  sync.Map
	lastPredicateID atomic.Int64
)

// Define gives the connection a predicate, in place of any of that name, until it is closed.
func (conn *Conn) Define(ctx context.Context, name string, predicate Predicate) error {
	if conn.predicates == nil {
		conn.predicates = &predicates{ids: map[string]int64{}}
	}
	id := lastPredicateID.Add(1)
	predicatesByID.Delete(conn.predicates.ids[name])
	predicatesByID.Store(id, definition{predicate, conn.predicates})
	conn.predicates.ids[name] = id
	return conn.Script(ctx, fmt.Sprintf("set variable %s = %d::bigint", ident.Quote(name), id))
}

// Call returns the SQL that applies a predicate, which is NULL if either text is. It is the same on every connection.
func Call(predicate, left, right string) string {
	return fmt.Sprintf("%s(getvariable(%s), %s, %s)", PredicateFunction, ident.Literal(predicate), left, right)
}

// during runs a statement. It fails with a predicate's own error, of which DuckDB passes on only the text, and nothing under try().
func (p *predicates) during(ctx context.Context, statement func() error) error {
	if p == nil {
		return statement()
	}
	p.mu.Lock()
	p.ctx = ctx
	p.mu.Unlock()
	err := statement()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure != nil {
		err, p.failure = p.failure, nil
	}
	return err
}

func (p *predicates) close() {
	if p == nil {
		return
	}
	for _, id := range p.ids {
		predicatesByID.Delete(id)
	}
}

func (d definition) decide(pairs [][2]string) ([]bool, error) {
	d.owner.mu.Lock()
	ctx := d.owner.ctx
	d.owner.mu.Unlock()
	holds, err := d.Predicate(ctx, pairs)
	if err != nil {
		d.owner.mu.Lock()
		d.owner.failure = err
		d.owner.mu.Unlock()
	}
	return holds, err
}

func (conn *Conn) registerPredicate() error {
	function := c.CreateScalarFunction()
	defer c.DestroyScalarFunction(&function)
	c.ScalarFunctionSetName(function, PredicateFunction)
	for _, t := range []change.Type{change.BigInt, change.Varchar, change.Varchar} {
		parameter := logicalType(t)
		c.ScalarFunctionAddParameter(function, parameter)
		c.DestroyLogicalType(&parameter)
	}
	result := logicalType(change.Boolean)
	defer c.DestroyLogicalType(&result)
	c.ScalarFunctionSetReturnType(function, result)
	c.ScalarFunctionSetFunction(function, C.weirPredicate)
	// Or a predicate that was never defined would give NULL, and a filter no rows.
	c.ScalarFunctionSetSpecialHandling(function)
	if c.RegisterScalarFunction(conn.handle, function) == c.StateError {
		return errors.New("DuckDB refused the function " + PredicateFunction)
	}
	return nil
}

//export weirPredicate
func weirPredicate(info, input, output unsafe.Pointer) {
	arguments := &Rows{
		chunk: c.DataChunk{Ptr: input}, types: []c.Type{c.TypeBigInt, c.TypeVarchar, c.TypeVarchar},
		data: make([]unsafe.Pointer, 3), validity: make([]unsafe.Pointer, 3),
	}
	if err := applyPredicate(arguments, c.Vector{Ptr: output}); err != nil { //nolint:gocritic // Its rules misread a file that uses cgo.
		c.ScalarFunctionSetError(c.FunctionInfo{Ptr: info}, err.Error())
	}
}

func applyPredicate(arguments *Rows, output c.Vector) error {
	arguments.enterChunk()
	if arguments.size == 0 {
		return nil
	}
	found, _ := predicatesByID.Load(arguments.Int(0))
	predicate, ok := found.(definition)
	if !ok {
		return errors.New("the connection has no such predicate")
	}
	text := func(column int) string {
		view := arguments.view(column)
		return unsafe.String(unsafe.SliceData(view), len(view))
	}
	pairs := make([][2]string, 0, arguments.size)
	for ; arguments.row < arguments.size; arguments.row++ {
		if !arguments.Null(1) && !arguments.Null(2) {
			pairs = append(pairs, [2]string{text(1), text(2)})
		}
	}
	holds, err := predicate.decide(pairs)
	if err != nil {
		return err
	}
	results := change.NewBatch([]change.Column{{Type: change.Boolean}}).Vectors
	for arguments.row = 0; arguments.row < arguments.size; arguments.row++ {
		if arguments.Null(1) || arguments.Null(2) {
			results[0].AppendNull()
		} else {
			results[0].AppendBool(holds[0])
			holds = holds[1:]
		}
	}
	fill(output, &results[0])
	return nil
}
