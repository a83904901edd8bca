package e2e

import (
	"testing"
)

func TestADeployDoesNotJudgeByColumnsThatAChangeMayOutdate(t *testing.T) {
	needsPandas(t)
	t.Parallel()
	p := NewProject(t, `
views:
  V: {sql: 'select 1 as id'}
  BELOW: {sql: 'select id from PASSED'}
data_flows:
  DF:
    target: PASSED
    write: replace
    steps:
      rows: {sql: from V}
      same:
        input: rows
        python: |
          def transform(data):
              return data
`)
	p.Run("DF")
	p.Edit("1 as id", "1 as id, 2 as fresh")
	p.Edit("select id from", "select id, fresh from")
	p.OK("deploy")
	p.Run("DF")
	p.gives("from BELOW", "1,2")
}
