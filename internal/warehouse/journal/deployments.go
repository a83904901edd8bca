package journal

import (
	"database/sql"
	"time"
)

// keptDeployments is how far rollbacks can go back, and one more.
const keptDeployments = 51

// Deployment is a set of definitions that was put in force.
type Deployment struct {
	Version     int64
	Definitions []byte
}

// Deployed returns the deployment in force for 0, the one before it for 1, and
// so on, or nil.
func (j *Journal) Deployed(back int) (*Deployment, error) {
	return first(list(j, func(rows *sql.Rows) (Deployment, error) {
		var d Deployment
		err := rows.Scan(&d.Version, &d.Definitions)
		return d, err
	}, "select version, definitions from deployments order by version desc limit 1 offset ?", back))
}

// Deploy puts definitions in force, and returns their version.
func (j *Journal) Deploy(definitions []byte) (version int64, err error) {
	err = j.durably(func(tx *sql.Tx) error {
		err := tx.QueryRow("insert into deployments (time, definitions) values (?, ?) returning version",
			time.Now().UnixMilli(), definitions).Scan(&version)
		if err != nil {
			return err
		}
		_, err = tx.Exec("delete from deployments where version not in (select version from deployments order by version desc limit ?)",
			keptDeployments)
		return err
	})
	return version, err
}

// Amend replaces the deployment in force by definitions that mean the same.
func (j *Journal) Amend(definitions []byte) error {
	_, err := j.db.Exec("update deployments set definitions = ? where version = (select max(version) from deployments)", definitions)
	return j.explain(err)
}

// Undeploy puts the deployment before the present one in force again.
func (j *Journal) Undeploy() error {
	return j.execDurably(`delete from deployments where version = (select max(version) from deployments);
		update deployments set time = ? where version = (select max(version) from deployments)`, time.Now().UnixMilli())
}

// ForgetDeployments forgets them all if one came into force at a time or after it.
func (j *Journal) ForgetDeployments(since time.Time) error {
	return j.execDurably("delete from deployments where (select max(time) from deployments) >= ?", since.UnixMilli())
}
