package transform

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/files/storage"
	"weir/internal/flow/transform/sparkconnect"
	"weir/internal/flow/transform/sparksql"
	"weir/internal/project"
	"weir/internal/warehouse/lake"
	"weir/internal/warehouse/store"
)

// sparkSession is a session in which a flow's sources are fixed at the snapshots that its run began with.
type sparkSession struct {
	*sparkconnect.Session
	project *project.Project
	// catalogs has the name of each files connection's catalog. It is random, so that a query can't guess it.
	catalogs map[string]string
	// sources has the query of each.
	sources []string
}

// CheckRuntime says whether a spark connection can be reached, and has Iceberg for the spaces that it serves.
func CheckRuntime(ctx context.Context, p *project.Project, connection string) error {
	s, err := openSpark(ctx, p, connection, "", "UTC")
	if err != nil {
		return err
	}
	defer s.close()
	for _, space := range p.DeclaredSpaces {
		if !strings.EqualFold(space.Runtime, connection) {
			continue
		}
		catalog, err := s.catalog(ctx, space.Name)
		if err != nil {
			return err
		} else if err := s.Exec(ctx, "set catalog "+catalog); err != nil {
			return fault.At(connection, fault.New("%w", err).Fix("put Iceberg's runtime on the server's class path, and let the server reach %s", space.Connection))
		}
	}
	return nil
}

func openSpark(ctx context.Context, p *project.Project, connection, jobName, timeZone string) (*sparkSession, error) {
	endpoint, err := p.Endpoint(connection)
	if err != nil {
		return nil, err
	}
	session, err := sparkconnect.Open(ctx, endpoint, jobName, map[string]string{
		"spark.sql.session.timeZone": timeZone,
		"spark.sql.caseSensitive":    "false",
		// A value that doesn't fit is an error, and never NULL.
		"spark.sql.ansi.enabled": "true",
		// A flow that moves to Spark would otherwise give the text "Amount" for the column.
		"spark.sql.ansi.doubleQuotedIdentifiers": "true",
		// A query is to read neither the session's keys nor any file.
		"spark.sql.variable.substitute": "false",
		"spark.sql.runSQLOnFiles":       "false",
		// The rows to write are spread well enough as they are.
		"spark.sql.iceberg.distribution-mode": "none",
	})
	if err != nil {
		return nil, err
	}
	return &sparkSession{Session: session, project: p, catalogs: map[string]string{}}, nil
}

// connect opens the flow's session. If this run writes, it first ends any job that a killed run has left.
func (w *sparkFlow) connect(ctx context.Context, writing bool) (err error) {
	jobName := ""
	if writing {
		jobName = w.identity()
	}
	if w.session, err = openSpark(ctx, w.job.Project, w.runtime, jobName, w.runner.store.TimeZone()); err != nil {
		return err
	}
	for name, value := range project.Parameters(w.params) {
		if err := w.session.Declare(ctx, sparksql.Variable(name), value); err != nil {
			return err
		}
	}
	for _, source := range w.sources {
		table, err := w.session.table(ctx, source.Table)
		if err != nil {
			return err
		}
		w.session.sources = append(w.session.sources, table.Select(table.Now()))
	}
	return nil
}

// identity is the same for all runs that write one table.
func (w *sparkFlow) identity() string { return w.runner.store.ID() + " " + w.Target.Key().String() }

func (s *sparkSession) close() {
	if s != nil {
		s.Close()
	}
}

func (s *sparkSession) catalog(ctx context.Context, space string) (string, error) {
	connection := s.project.SpaceNamed(space).Connection
	if name := s.catalogs[connection]; name != "" {
		return name, nil
	}
	endpoint, err := s.project.Endpoint(connection)
	if err != nil {
		return "", err
	}
	files := endpoint.Keys.(storage.Config)
	name := "weir_" + strings.ToLower(rand.Text()[:10])
	if err := s.Attach(ctx, name, files, lake.Root(files)); err != nil {
		return "", fault.At(connection, err)
	}
	s.catalogs[connection] = name
	return name, nil
}

// table returns a table as Spark knows it. One that is not in a lake, as in a check, has only its columns.
func (s *sparkSession) table(ctx context.Context, t *store.Table) (sparksql.Table, error) {
	if t == nil {
		return sparksql.Table{}, nil
	} else if t.Iceberg() == nil {
		return sparksql.Table{Columns: change.Carriers(t.Columns)}, nil
	}
	catalog, err := s.catalog(ctx, t.Name.Space)
	files := t.Iceberg()
	name := catalog + "." + sparksql.Quote(files.Name().Namespace) + "." + sparksql.Quote(files.Name().Table)
	return sparksql.Table{Name: name, Columns: files.Contents.Columns, Metadata: files.Metadata()}, err
}

// with puts before a query the sources that it reads.
func (s *sparkSession) with(sql string) string {
	var definitions []string
	for i, source := range s.sources {
		if strings.Contains(sql, sparksql.Source(i)) {
			definitions = append(definitions, fmt.Sprintf("%s as (%s)", sparksql.Source(i), source))
		}
	}
	if len(definitions) == 0 {
		return sql
	}
	return "with " + strings.Join(definitions, ",\n") + "\nselect * from (\n" + sql + "\n)"
}

func (s *sparkSession) describe(ctx context.Context, sql string) ([]sparkconnect.Column, error) {
	// In brackets it can be nothing but a query: Spark runs a command even to describe it.
	return s.Describe(ctx, s.with("select * from (\n"+sql+"\n)"))
}

func (s *sparkSession) materialize(ctx context.Context, sql string) (string, error) {
	return s.Materialize(ctx, s.with(sql))
}

func (s *sparkSession) query(ctx context.Context, sql string) ([]sparkconnect.Row, error) {
	return s.Query(ctx, s.with(sql))
}

// row runs a query that gives one.
func (s *sparkSession) row(ctx context.Context, sql string) (sparkconnect.Row, error) {
	rows, err := s.query(ctx, sql)
	if err != nil {
		return nil, err
	} else if len(rows) != 1 {
		return nil, fmt.Errorf("Spark gave %d rows in place of one", len(rows))
	}
	return rows[0], nil
}

func (s *sparkSession) count(ctx context.Context, relation string) (int64, error) {
	row, err := s.row(ctx, "select count(*) from "+relation)
	if err != nil {
		return 0, err
	}
	return row.Int(0), nil
}

// userFunctions returns those that have been added to the server.
func (s *sparkSession) userFunctions(ctx context.Context) (names []string, err error) {
	rows, err := s.Query(ctx, "show user functions")
	for _, row := range rows {
		names = append(names, row.Text(0)[strings.LastIndexByte(row.Text(0), '.')+1:])
	}
	return names, err
}
