package engine_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"weir/internal/api"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/mailtest"
)

func draft(kind, name, value string) api.TryRequest {
	return api.TryRequest{EditRequest: api.EditRequest{Kind: kind, Space: "main", Name: name, Value: json.RawMessage(value)}}
}

func TestADeclarationIsAddedChangedRenamedAndRemoved(t *testing.T) {
	p, ctx := newProject(t, "# mine\n"+oneFlow), t.Context()
	edit := draft("view", "V", `{"sql": "from T"}`).EditRequest
	added := must(p.Edit(ctx, edit))(t)
	assert.Equal(t, added, must(p.Declaration(ctx, api.DeclarationRequest{Kind: "view", Space: "main", Name: "V"}))(t))

	edit.Revision, edit.Value = added.Revision, json.RawMessage(`{"sql": "select id from T"}`)
	changed := must(p.Edit(ctx, edit))(t)
	assert.ErrorContains(t, errorOf(p.Edit(ctx, edit)), "changed", "the revision is out of date")

	edit.Revision, edit.Rename = changed.Revision, "W"
	renamed := must(p.Edit(ctx, edit))(t)
	p.MustRun("TF")
	assert.Equal(t, "1", p.Rows("from W"))

	must(p.Edit(ctx, api.EditRequest{Kind: "view", Space: "main", Name: "W", Revision: renamed.Revision, Remove: true}))(t)
	assert.Len(t, must(p.Outline(ctx, api.Reading{}))(t).Entries, 1)
	assert.Contains(t, p.Read("weir.yaml"), "# mine")
}

func TestADraftShowsItsRowsAndMistakesAndWritesNothing(t *testing.T) {
	p, _ := enginetest.OnERP(t, replicateOrders)
	p.MustRun("RF")
	before := p.Read("weir.yaml")
	const flow = `{"target": "PO", "write": "replace", "steps": {"po": {"connection": "ERP", "object": "orders"}, "big": {"input": "po", "filter": "amount > 50"}}}`
	for _, c := range []struct {
		draft api.TryRequest
		step  string
		rows  int
		more  bool
	}{
		{draft("view", "V", `{"sql": "from orders"}`), "", 3, false},
		{draft("view", "V", `{"sql": "from range(1000)"}`), "", 100, true},
		{draft("transformation_flow", "TF", `{"target": "T", "sql": "from orders where po > 1"}`), "", 2, false},
		{draft("data_flow", "DF", flow), "po", 3, false},
		{draft("data_flow", "DF", flow), "", 1, false},
	} {
		preview := must(p.TryStep(t.Context(), api.TryStepRequest{TryRequest: c.draft, Step: c.step}))(t)
		assert.Len(t, preview.Rows, c.rows, "%s", c.draft.Value)
		assert.Equal(t, c.more, preview.More)
	}
	assert.ErrorContains(t, errorOf(p.TryStep(t.Context(), api.TryStepRequest{TryRequest: draft("data_flow", "DF", flow), Step: "bgi"})), "did you mean big?")

	tried := must(p.TryEdit(t.Context(), draft("view", "V", `{"sql": "select nope from orders"}`)))(t)
	assert.Contains(t, tried.YAML, "select nope")
	assert.Contains(t, fmt.Sprint(tried.Problems), `"nope" not found`)
	assert.Equal(t, before, p.Read("weir.yaml"))
	assert.NoDirExists(t, p.Path("flows"))
}

func TestAConnectionIsTriedBeforeItIsSaved(t *testing.T) {
	p, _ := enginetest.OnERP(t, "")
	try := func(value string) api.Trial {
		r := draft(api.ConnectionKind, "NEW", value)
		r.Space = ""
		return must(p.TryConnection(t.Context(), r))(t)
	}
	assert.Equal(t, api.Trial{OK: true, Message: "Connected. Objects in main: 2."}, try(`{"type": "postgres", "url": "postgres://localhost/erp"}`))
	assert.False(t, try(`{"type": "sqlite", "path": "missing.db"}`).OK)
	mail := mailtest.Start(t)
	assert.True(t, try(`{"type": "smtp", "from": "weir@example.com", "url": "`+mail.URL()+`"}`).OK)
	assert.Empty(t, mail.Mails())
}

func TestFormsAreToldOfColumnsAndTimes(t *testing.T) {
	p, _ := enginetest.OnERP(t, "\nsettings: {time_zone: Europe/Madrid}")
	columns := must(p.SourceColumns(t.Context(), api.SourceColumnsRequest{Connection: "ERP", Object: "vendors"}))(t)
	assert.Equal(t, []api.SourceColumn{{Name: "id", Type: "INTEGER", Key: true}, {Name: "name", Type: "VARCHAR"}}, columns)
	assert.ErrorContains(t, errorOf(p.SourceColumns(t.Context(), api.SourceColumnsRequest{Connection: "ERP", Object: "absent"})), "absent")

	next := must(p.TrySchedule(t.Context(), api.TryScheduleRequest{Schedule: json.RawMessage(`{"cron": "0 6 * * *"}`)}))(t)
	assert.Equal(t, "Europe/Madrid", next.TimeZone)
	assert.Equal(t, 6, next.Times[0].Hour())
	assert.Error(t, errorOf(p.TrySchedule(t.Context(), api.TryScheduleRequest{Schedule: json.RawMessage(`{"cron": "0 25 * * *"}`)})))
}

func TestTheOverviewHasEachKindOfTable(t *testing.T) {
	p, _ := enginetest.OnERP(t, replicateOrders+`
tables: {WORK: {open: true, columns: [{name: n, type: integer}]}}
views: {V: {sql: from orders}}
remote_tables: {LIVE: {connection: ERP, object: vendors}}
`)
	p.MustRun("RF")
	kinds := map[string]string{}
	for _, table := range must(p.Tables(t.Context(), api.Reading{}))(t) {
		kinds[table.Name.Name] = table.Kind
	}
	assert.Equal(t, map[string]string{"orders": "table", "WORK": "open_table", "V": "view", "LIVE": "remote_table"}, kinds)

	graph := must(p.Graph(t.Context(), api.Reading{}))(t)
	assert.Len(t, graph.Edges, 4)
	p.Write("weir.yaml", "veiws: {}")
	assert.Equal(t, graph.Edges, must(p.Graph(t.Context(), api.Reading{}))(t).Edges, "broken files don't hide what is deployed")
}
