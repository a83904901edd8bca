package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/testkit/pgtest"
)

func (p *Project) imported(args ...string) (result api.Imported) {
	p.JSON(&result, append([]string{"import"}, args...)...)
	return result
}

func fates(result api.Imported, fate api.ImportOutcome) (names []string) {
	for _, o := range result.Objects {
		if o.Outcome == fate {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(o.Name, "main.")+": "+o.Reason, ": "))
		}
	}
	return names
}

func absolute(t *testing.T, parts ...string) string {
	path, err := filepath.Abs(filepath.Join(parts...))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEverySampleOfDataspheresImportsAndItsViewsRun(t *testing.T) {
	t.Parallel()
	samples, _ := filepath.Glob(absolute(t, "..", "..", "shared", "data", "datasphere", "*.json"))
	if len(samples) == 0 {
		t.Skip("the samples are not beside the repository")
	}
	db, p := pgtest.New(t), NewProject(t, "")
	var views []string
	for _, sample := range samples {
		result := p.imported(sample)
		if left := fates(result, api.NotConverted); len(left) > 0 {
			t.Errorf("%s: %v", sample, left)
		}
		for _, o := range result.Objects {
			if o.Kind == "view" {
				space, name, _ := strings.Cut(o.Name, ".")
				views = append(views, ident.Name{Space: space, Name: name}.SQL())
			}
		}
		for _, file := range result.Files {
			p.Write(file, regexp.MustCompile(`type: hana, url: "[^"]*"`).ReplaceAllLiteralString(p.Read(file), `type: postgres, url: "`+db.URL+`"`))
		}
		createRemoteTables(t, db, sample)
	}
	p.OK("check", "--offline")
	p.OK("deploy")
	if len(views) != 7 {
		t.Errorf("views: %v", views)
	}
	for _, view := range views {
		p.OK("sql", "from "+view)
	}
	p.OK("sql", "--write", "insert into DQMSampleData (ID, ADDR_ASMT_INFO, ADDR_ASMT_LEVEL) values (1, 'C', 'PN')")
	if got := p.Value("select Address_Validity || Address_Level || Geocode_Level from DQMSampleData_SQL"); got != "ValidStreetUnassigned" {
		t.Errorf("got %s", got)
	}
}

func createRemoteTables(t *testing.T, db *pgtest.Database, sample string) {
	var export struct {
		Definitions map[string]struct {
			Entity   string `json:"@DataWarehouse.remote.entity"`
			Elements map[string]struct{ Type string }
		}
	}
	if data, err := os.ReadFile(sample); err != nil || json.Unmarshal(data, &export) != nil {
		t.Fatalf("%s can't be read: %v", sample, err)
	}
	for _, d := range export.Definitions {
		if path := strings.Split(d.Entity, "\x7f"); len(path) == 3 {
			var columns []string
			for name, element := range d.Elements {
				columns = append(columns, ident.Quote(name)+map[bool]string{true: " text", false: " numeric(20,2)"}[element.Type == "cds.String"])
			}
			db.Exec(fmt.Sprintf("create schema %s; create table %[1]s.%s (%s)", ident.Quote(path[1]), ident.Quote(path[2]), strings.Join(columns, ", ")))
		}
	}
}
