package transform

import (
	"reflect"
	"sync"

	"weir/internal/data/ident"
	"weir/internal/sql/incremental"
)

// planCache keeps the latest plan of each flow, since making it takes a good part of a short run. The zero value is ready.
type planCache struct{ byFlow sync.Map }

// cachedPlan is a plan, and all that it follows from.
type cachedPlan struct {
	fingerprint string
	query       incremental.Query
	plan        *incremental.Plan
}

// find returns the plan for a flow's fingerprint and the tables of a query, or else the zero value.
func (c *planCache) find(flow ident.Name, fingerprint string, q incremental.Query) cachedPlan {
	found, _ := c.byFlow.Load(flow.Key())
	cached, _ := found.(cachedPlan)
	if cached.fingerprint != fingerprint || !reflect.DeepEqual(cached.query.Tables, q.Tables) || !reflect.DeepEqual(cached.query.Partial, q.Partial) {
		return cachedPlan{}
	}
	return cached
}

func (c *planCache) keep(flow ident.Name, plan cachedPlan) { c.byFlow.Store(flow.Key(), plan) }
