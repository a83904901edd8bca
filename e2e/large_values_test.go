package e2e

import (
	"fmt"
	"testing"
)

// The benchmark "shape-values" does the same with gigabytes.
func TestLargeValuesNeedNotFitInMemoryTogether(t *testing.T) {
	const insert = "insert into t select i, 0, i || repeat('x', 500000) from generate_series(%d, %d) i;"
	r := replicate(t, "create table t (id int primary key, n int, body text);"+fmt.Sprintf(insert, 1, 450), objectT+`
--
settings: {memory_limit: 200MB}
transformation_flows: {TF: {target: COPIED, sql: "from t where id > 1"}}`)
	const sizes = "select id, n, length(body), left(body, 5) from "
	for _, changes := range []string{"", "update t set n = 1; delete from t where id % 9 = 0", "update t set body = 'y' || body, id = -id where id % 9 = 2;" + fmt.Sprintf(insert, 1000, 1050)} {
		r.db.Exec(changes)
		r.Run("+TF")
		r.agree(sizes+"t", sizes+"t")
		r.agree(sizes+"t where id > 1", sizes+"COPIED")
	}
	r.expect("select count(*) from t_Delta where Change_Type = 'D'", "100")
	r.OK("verify", "RF")
}
