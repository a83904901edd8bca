package datasphere

import (
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/project"
)

// connectionTypes gives for each of weir's types those of Datasphere's that it stands for.
var connectionTypes = map[string][]string{
	project.HANA:      {"HANA", "HANA_DB", "SAPHANA"},
	project.Postgres:  {"POSTGRESQL", "POSTGRES"},
	project.MySQL:     {"MYSQL"},
	project.SQLServer: {"MSSQL", "AZURESQL", "AZURE_SQL_DB"},
	project.OData:     {"ODATA", "ABAP", "SAPABAP", "SAPS4HANACLOUD", "SAPS4HANAOP", "SAPECC", "SAPBW"},
	project.Files:     {"S3", "GCS", "WASB", "ADL", "ADL_V2", "ADL_GEN2", "SFTP"},
	project.Kafka:     {"KAFKA", "CONFLUENT"},
}

func weirType(theirs string) string {
	for kind, names := range connectionTypes {
		if slices.Contains(names, strings.ToUpper(theirs)) {
			return kind
		}
	}
	return ""
}

// connection adds a placeholder for a connection, unless it has one, and returns its name. Its type may be unknown.
func (c *converter) connection(id, theirs string) (string, error) {
	name, kind := nameSanitizer.Replace(id), weirType(theirs)
	switch {
	case name == "":
		return "", refuse("it names no connection")
	case kind == "" && theirs != "":
		return "", refuse("weir has no connector for %s, the type of %s", theirs, id)
	case slices.ContainsFunc(c.objects, func(o *Object) bool { return o.Kind == "connection" && strings.EqualFold(o.Name.Name, name) }):
		return name, nil
	}
	key := "url"
	if kind == project.Kafka {
		key = "brokers"
	}
	variable := project.VariableFor(name, key)
	o := &Object{Kind: "connection", Name: ident.Name{Name: name}, Notes: []string{"set " + variable + " in .env"}}
	switch {
	case kind == "":
		kind, o.Notes = project.HANA, append(o.Notes, "the export does not give its type; change hana if it is another")
	case kind == project.OData && !strings.EqualFold(theirs, kind):
		o.Notes = append(o.Notes, "weir reads ABAP systems through OData: add user, password and client, and name each object's service as its container")
	}
	o.Value = object(field{"type", text(kind)}, field{key, text("${" + variable + "}")})
	c.objects = append(c.objects, o)
	return name, nil
}
