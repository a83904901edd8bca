package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/definitions/deploy"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

const flowToT = "transformation_flows: {TF: {target: T, sql: select 1 as id}}\n"

func named(name string) ident.Name { return ident.Name{Space: "main", Name: name} }

// deployed is a store, and the definitions that were last applied to it.
type deployed struct {
	t       *testing.T
	store   *store.Store
	project *project.Project
}

// afterARun deploys definitions, and makes tables that the flow TF owns.
func afterARun(t *testing.T, yaml string, tables ...string) *deployed {
	t.Helper()
	s, err := store.Open(t.Context(), "", store.Options{})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	d := &deployed{t, s, parse(t, erp)}
	d.mustDeploy(yaml)
	schema := change.Schema{Columns: []change.Column{{Name: "id", Type: change.Integer}}, Key: []string{"id"}}
	for _, table := range tables {
		require.NoError(t, s.Update(t.Context(), []ident.Name{named(table)}, func(tx *store.Tx) error {
			_, err := tx.Create(t.Context(), named(table), named("TF"), schema)
			return err
		}))
	}
	return d
}

// deploy returns the effects, such as "keep main.T".
func (d *deployed) deploy(yaml string) (effects []string, err error) {
	ctx, after := d.t.Context(), parse(d.t, yaml)
	written := func(name ident.Name) bool { return after.Writer(name) != nil }
	transition, err := deploy.Compare(d.project, after, false)
	require.NoError(d.t, err)
	var writes []ident.Name
	err = d.store.View(ctx, func(tx *store.Tx) error {
		writes = transition.Writes(tx, written)
		return transition.PlanTables(tx, written)
	})
	if err != nil {
		return nil, err
	}
	for _, c := range transition.Changes {
		for _, effect := range c.Effects {
			effects = append(effects, string(effect.Action)+" "+effect.Object)
		}
	}
	d.project = after
	return effects, d.store.Update(ctx, writes, func(tx *store.Tx) error { return transition.ApplyTables(ctx, tx, written) })
}

func (d *deployed) mustDeploy(yaml string) []string {
	d.t.Helper()
	effects, err := d.deploy(yaml)
	require.NoError(d.t, err)
	return effects
}

// owners returns the owner of each table.
func (d *deployed) owners() map[string]string {
	owners := map[string]string{}
	require.NoError(d.t, d.store.View(d.t.Context(), func(tx *store.Tx) error {
		for _, table := range tx.Records.Tables() {
			owners[table.Name.Name] = table.Owner.Name
		}
		return nil
	}))
	return owners
}

func TestATableThatNothingWritesAnyMoreStays(t *testing.T) {
	d := afterARun(t, flowToT, "T")
	assert.Equal(t, []string{"create main.U", "keep main.T"}, d.mustDeploy("transformation_flows: {TF: {target: U, sql: select 1 as id}}"))
	assert.Equal(t, map[string]string{"T": "TF"}, d.owners())
}

func TestARenamedFlowKeepsItsTable(t *testing.T) {
	d := afterARun(t, flowToT, "T")
	assert.Empty(t, d.mustDeploy("transformation_flows: {TF_NEW: {target: T, sql: select 1 as id, renamed_from: TF}}"))
	assert.Equal(t, map[string]string{"T": "TF_NEW"}, d.owners())
}

const renamedToU = "transformation_flows: {TF: {target: U, sql: select 1 as id}}\ntables: {U: {renamed_from: T}}"

func TestARenamedTableTakesItsRejectedRowsAlong(t *testing.T) {
	d := afterARun(t, flowToT, "T", "T"+project.RejectedSuffix)
	assert.Equal(t, []string{"rename main.T", "rename main.T" + project.RejectedSuffix}, d.mustDeploy(renamedToU))
	assert.Equal(t, map[string]string{"U": "TF", "U" + project.RejectedSuffix: "TF"}, d.owners())
}

func TestARenameOverwritesNoTable(t *testing.T) {
	_, err := afterARun(t, flowToT, "T", "U").deploy(renamedToU)
	assert.ErrorContains(t, err, "main.T can't be renamed to main.U, which exists")
}

func TestHistoryIsDiscardedOnlyIfTheFlowStays(t *testing.T) {
	const withHistory = flowToT + "tables: {T: {history: true}}"
	assert.Equal(t, []string{string(api.Discard) + " main.T" + project.HistorySuffix}, afterARun(t, withHistory, "T").mustDeploy(flowToT))
	assert.Equal(t, []string{"keep main.T"}, afterARun(t, withHistory, "T").mustDeploy(erp))
}

func TestASpaceKeepsItsStorageWhileAFlowWritesThere(t *testing.T) {
	_, err := afterARun(t, flowToT, "T").deploy(flowToT + "connections: {F: {type: files, url: lake}}\nspaces: {main: {storage: files, connection: F}}")
	assert.ErrorContains(t, err, "the storage of the space main can't change")
}
