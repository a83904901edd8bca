package odata

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/jsonscan"
	"weir/internal/data/render"
	"weir/internal/fault"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, got, want any) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("-want +got:\n%.2000s", difference)
	}
}

func refused(t testing.TB, err error, kind fault.Kind, words string) {
	t.Helper()
	if err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, of kind %d; want %q, of kind %d", err, fault.KindOf(err), words, kind)
	}
}

func connect(t testing.TB, config Config) *source {
	t.Helper()
	s, err := open(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s.(*source)
}

func tableOf(t testing.TB, s *source, name string) connector.Table {
	t.Helper()
	tables, err := s.Describe(t.Context(), []connector.Ref{{Name: name}})
	must(t, err)
	must(t, tables[0].Problem)
	return tables[0]
}

// into returns an Emit that adds each row as its values with bars between.
func into(rows *[]string) connector.Emit {
	return func(batch *change.Batch) error {
		for row := range batch.Len() {
			values := make([]string, len(batch.Vectors))
			for i := range values {
				if v := &batch.Vectors[i]; v.Null(row) {
					values[i] = "<null>"
				} else {
					values[i] = string(render.Text(v.Type)(nil, v, row))
				}
			}
			*rows = append(*rows, strings.Join(values, "|"))
		}
		return nil
	}
}

func read(t testing.TB, s *source, table connector.Table) (rows []string, err error) {
	err = snapshot{s.client}.Read(t.Context(), table, "", into(&rows))
	return rows, err
}

func columnsOf(table connector.Table) (columns []string) {
	for _, c := range table.Columns {
		columns = append(columns, c.Name+" "+string(c.Type))
	}
	return columns
}

// metadataOf declares the set S, with the key ID and more properties.
func metadataOf(version, properties, types string) string {
	return `<Edmx Version="` + version + `"><DataServices><Schema Namespace="N" Alias="A">` + types + `
		<EntityType Name="Base"><Key><PropertyRef Name="ID"/></Key><Property Name="ID" Type="Edm.Int32"/></EntityType>
		<EntityType Name="T" BaseType="A.Base">` + properties + `</EntityType>
		<EntityContainer Name="C"><EntitySet Name="S" EntityType="N.T" change-tracking="true"/></EntityContainer></Schema></DataServices></Edmx>`
}

// serve starts a service at /svc/ that has the given metadata, and leaves all else to a handler.
func serve(t testing.TB, metadata string, handler http.HandlerFunc) Config {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/svc/$metadata" {
			fmt.Fprint(w, metadata)
		} else {
			handler(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return Config{URL: server.URL + "/svc"}
}

func saying(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

func readS(t testing.TB, config Config) ([]string, error) {
	t.Helper()
	s := connect(t, config)
	return read(t, s, tableOf(t, s, "S"))
}

func TestValuesArriveExactOrAreRefused(t *testing.T) {
	const misfit = "can't hold exactly"
	for _, c := range []struct{ declared, json, want string }{
		{`Edm.DateTime"`, `"\/Date(1507075200000)\/"`, "2017-10-04 00:00:00"},
		{`Edm.DateTime"`, `"/Date(-1)/"`, "1969-12-31 23:59:59.999"},
		{`Edm.DateTime"`, `"2017-10-04T01:02:03.5"`, "2017-10-04 01:02:03.5"},
		{`Edm.DateTime" display-format="Date"`, `"/Date(253402214400000)/"`, "9999-12-31"},
		{`Edm.DateTime" display-format="Date"`, `"/Date(-62135596800000)/"`, "0001-01-01"},
		{`Edm.DateTime" display-format="Date"`, `"/Date(1000)/"`, misfit},
		{`Edm.DateTime"`, `"/Date(9223372036854775807)/"`, misfit},
		{`Edm.DateTimeOffset"`, `"/Date(3600000+0060)/"`, "1970-01-01 00:00:00+00"},
		{`Edm.DateTimeOffset"`, `"/Date(-3600000-0090)/"`, "1970-01-01 00:30:00+00"},
		{`Edm.DateTimeOffset"`, `"2026-01-31T12:00:00.1234560+01:00"`, "2026-01-31 11:00:00.123456+00"},
		{`Edm.DateTimeOffset"`, `"2026-01-31T12:00Z"`, "2026-01-31 12:00:00+00"},
		{`Edm.DateTimeOffset"`, `"2026-01-31T12:00:00.000000000001Z"`, misfit},
		{`Edm.Date"`, `"2026-02-30"`, misfit},
		{`Edm.Date"`, `"00000000"`, "<null>"},
		{`Edm.DateTime"`, `"0000-00-00T00:00:00"`, "<null>"},
		{`Edm.Date"`, `"2026-00-10"`, misfit},
		{`Edm.Date"`, `""`, "<null>"},
		{`Edm.Time"`, `"PT14H06M40S"`, "14:06:40"},
		{`Edm.Time"`, `"PT24H00M00S"`, "24:00:00"},
		{`Edm.Time"`, `"PT25H"`, misfit},
		{`Edm.TimeOfDay"`, `"01:02:03.25"`, "01:02:03.25"},
		{`Edm.TimeOfDay"`, `"01:02"`, "01:02:00"},
		{`Edm.Duration"`, `"-P1DT2H0.5S"`, "-1 day -02:00:00.5"},
		{`Edm.Duration"`, `"P1M"`, misfit},
		{`Edm.Decimal" Precision="5" Scale="2"`, `"12.50 "`, "12.50"},
		{`Edm.Decimal" Precision="5" Scale="2"`, `"12.50-"`, "-12.50"},
		{`Edm.Decimal" Precision="5" Scale="2"`, `1.25E+2`, "125.00"},
		{`Edm.Decimal" Precision="5" Scale="2"`, `"0.125"`, misfit},
		{`Edm.Decimal" Precision="3" Scale="variable"`, `0.125`, "0.125"},
		{`Edm.Int64"`, `9223372036854775807`, "9223372036854775807"},
		{`Edm.Int16"`, `"40000"`, misfit},
		{`Edm.Double"`, `"-INF"`, "-inf"},
		{`Edm.Single"`, `1e60`, misfit},
		{`Edm.Single"`, `16777217`, misfit},
		{`Edm.Double"`, `12345678901234567891`, misfit},
		{`Edm.Double"`, `"1.0000000000000001E-01"`, "0.1"},
		{`Edm.String"`, `"\ud83d"`, "is not UTF-8"},
		{`Edm.String"`, `"0000012345"`, "0000012345"},
		{`Edm.String"`, `""`, ""},
		{`Edm.String"`, `"\/\\/\"\u00fc\ud83d\ude00ß"`, `/\/"ü😀ß`},
		{`Edm.String"`, "\"\xfc\"", "is not UTF-8"},
		{`Edm.Binary"`, `"QUI="`, "AB"},
		{`Edm.GeographyPoint"`, `{ "coordinates": [1, 2], "s": "]}" }`, `{"coordinates":[1,2],"s":"]}"}`},
		{`Edm.Untyped"`, `"text"`, `"text"`},
	} {
		metadata := metadataOf("1.0", `<Property Name="V" Type="`+c.declared+`/>`, "")
		rows, err := readS(t, serve(t, metadata, saying(`{"d": {"results": [{"ID": 7, "V": `+c.json+`}]}}`)))
		if err != nil {
			refused(t, err, fault.Failed, "column V of the row with ID = 7")
			refused(t, err, fault.Failed, c.want)
		} else {
			equal(t, rows, []string{"7|" + c.want})
		}
	}
}

func TestComplexPropertiesBecomeColumns(t *testing.T) {
	metadata := metadataOf("4.0", `<Property Name="Home" Type="N.Place"/><Property Name="Colour" Type="N.Colour"/>
		<Property Name="Price" Type="N.Money"/><Property Name="Photo" Type="Edm.Stream"/><NavigationProperty Name="Orders"/>`,
		`<ComplexType Name="Place"><Property Name="City" Type="Edm.String"/><Property Name="Within" Type="N.Place"/></ComplexType>
		<EnumType Name="Colour"/><TypeDefinition Name="Money" UnderlyingType="Edm.Decimal" Precision="9" Scale="2"/>`)
	s := connect(t, serve(t, metadata, saying("\uFEFF"+`{"value": [
		{"ID": 1, "Home": {"Within": {"City": "B"}, "City": "A"}, "Colour": "Red", "Price": 1.5},
		{"Price": 2, "Extra": [1], "Home": null, "ID": 2}]}`)))
	table := tableOf(t, s, "S")
	equal(t, columnsOf(table), []string{"ID INTEGER", "Home_City VARCHAR", "Home_Within JSON", "Colour VARCHAR", "Price DECIMAL(9,2)"})
	rows, err := read(t, s, table)
	must(t, err)
	equal(t, rows, []string{`1|A|{"City":"B"}|Red|1.50`, "2|<null>|<null>|<null>|2.00"})
}

func TestPropertiesThatDifferInCaseBothArrive(t *testing.T) {
	metadata := metadataOf("4.0", `<Property Name="id" Type="Edm.String"/>`, "")
	s := connect(t, serve(t, metadata, saying(`{"value": [{"id": "a", "ID": 1}]}`)))
	table := tableOf(t, s, "S")
	equal(t, columnsOf(table), []string{"ID INTEGER", "id_2 VARCHAR"})
	equal(t, table.Key, []string{"ID"})
	rows, err := read(t, s, table)
	must(t, err)
	equal(t, rows, []string{"1|a"})
}

func TestAServiceIsAskedForUUIDsOnlyByEquality(t *testing.T) {
	const id = "34c6020a-aaaa-1111-2222-af75a376b0f9"
	table := tableOf(t, connect(t, serve(t, metadataOf("4.0", `<Property Name="G" Type="Edm.Guid"/>`, ""), saying(`{"value": []}`))), "S")
	for operator, want := range map[connector.Operator]string{
		connector.In: "G eq " + id, connector.Less: "", connector.LessOrEqual: "", connector.Greater: "", connector.GreaterOrEqual: "",
	} {
		equal(t, table.Private.(*set).filter(connector.Condition{Operator: operator, Column: table.Columns[1], Values: []string{id}}), want)
	}
}

func measured(t testing.TB, s *source, name string) connector.Table {
	t.Helper()
	table := tableOf(t, s, name)
	var err error
	table.Columns, err = s.Measure(t.Context(), table)
	must(t, err)
	return table
}

func TestWhatTheMetadataDoesNotBoundIsMeasured(t *testing.T) {
	for _, c := range []struct{ declared, one, other, batchTypes, want string }{
		{`Edm.Decimal"`, `1e-3`, `null`, "DECIMAL(38,3)", "0.001"},
		{`Edm.Decimal" Precision="18"`, `19.99`, `""`, "DECIMAL(38,2)", "19.99"},
		{`Edm.Decimal" Scale="variable"`, `"1.5"`, `100`, "DECIMAL(38,1)", "1.5"},
		{`Edm.Decimal" Precision="34" Scale="floating"`, `"1e30"`, `1e-30`, "VARCHAR", "1e30"},
		{`Edm.Decimal" Precision="16" Scale="floating"`, `"INF"`, `1`, "VARCHAR", "INF"},
		{`Edm.DateTimeOffset"`, `"2026-01-31T12:00:00.1234567+01:00"`, `null`, "VARCHAR", "2026-01-31T12:00:00.1234567+01:00"},
		{`Edm.DateTimeOffset" Precision="7"`, `"2026-01-31T12:00:00.1234560Z"`, `"0000-00-00T00:00:00Z"`, "TIMESTAMP WITH TIME ZONE", "2026-01-31 12:00:00.123456+00"},
		{`Edm.TimeOfDay"`, `"12:00:00"`, `"12:00:00.0000001"`, "VARCHAR", "12:00:00"},
		{`Edm.Duration"`, `"PT0.0000001S"`, `null`, "VARCHAR", "PT0.0000001S"},
	} {
		for _, version := range []string{"1.0", "4.0"} {
			s := connect(t, serve(t, metadataOf(version, `<Property Name="V" Type="`+c.declared+`/>`, ""),
				saying(`{"value": [{"ID": 1, "V": `+c.one+`}, {"ID": 2, "V": `+c.other+`}]}`)))
			table := measured(t, s, "S")
			rows, err := read(t, s, table)
			must(t, err)
			equal(t, []string{columnsOf(table)[1], rows[0]}, []string{"V " + c.batchTypes, "1|" + c.want})
		}
	}
}

func TestWhatDoesNotArriveAsItWasSentIsTold(t *testing.T) {
	s := connect(t, serve(t, metadataOf("4.0", `<Property Name="Day" Type="Edm.Date"/><NavigationProperty Name="Orders"/>`, ""),
		saying(`{"value": [{"@odata.etag": "1", "ID": 1, "Day": "0000-00-00", "Orders": [], "Extra": 1}]}`)))
	var warnings, rows []string
	ctx := connector.WithWarnings(t.Context(), func(message string) { warnings = append(warnings, message) })
	table := tableOf(t, s, "S")
	must(t, snapshot{s.client}.Read(ctx, table, "", into(&rows)))
	equal(t, rows, []string{"1|<null>"})
	equal(t, warnings, []string{
		`S: the property "Extra" is left out, since the service's $metadata does not declare it`, "column Day of S holds zero dates, which arrive as NULL",
	})
	equal(t, setOf(table).filter(connector.Condition{Operator: connector.IsNull, Column: table.Columns[1]}), "(Day eq null or Day lt 1900-01-01)")
	table.Key = []string{"Day"}
	_, err := read(t, s, table)
	refused(t, err, fault.Failed, "holds 0000-00-00")
}

func TestWhatIsNoWholePageIsNeverAnEmptyOne(t *testing.T) {
	for body, want := range map[string]string{
		`<html>Sign in</html>`:               "it is a web page",
		``:                                   "ends too early",
		`{}`:                                 "no list of entities",
		`{"d": {"results": {}}}`:             "no list of entities",
		`{"value": [{"ID": 1},]}`:            "not OData's JSON",
		`{"value": [{"ID": 1} 2`:             "not OData's JSON",
		`{"value": [{"X": 1}]}`:              "without all of the key ID",
		`{"value": [{"ID": 1}]}{"error": 1}`: "goes on after its end",
		`{"value": [], "error": {"message": "Dump"}}`:   "it reports an error: Dump",
		`{"value": [], "@odata.nextLink": "S?again=1"}`: "lead in a circle",
	} {
		_, err := readS(t, serve(t, metadataOf("4.0", "", ""), saying(body)))
		refused(t, err, fault.Failed, want)
	}
	_, err := readS(t, serve(t, metadataOf("4.0", "", ""), saying(`{"value": [{"ID": 1}`)))
	refused(t, err, fault.Transient, "broke off")
}

func TestAnEntityMayOutgrowTheBuffer(t *testing.T) {
	long := strings.Repeat("long ", jsonscan.BufferBytes)
	rows, err := readS(t, serve(t, metadataOf("4.0", `<Property Name="V" Type="Edm.String"/>`, ""), saying(`{"value": [{"ID": 1, "V": "`+long+`"}, {"ID": 2}]}`)))
	must(t, err)
	equal(t, rows, []string{"1|" + long, "2|<null>"})
}

func shared(t *testing.T, name string) string {
	text, err := os.ReadFile("../../../../shared/data/odata/" + name)
	if err != nil {
		t.Skip(err)
	}
	return string(text)
}

func TestPublishedMetadata(t *testing.T) {
	s := connect(t, serve(t, shared(t, "northwind_v2_metadata.xml"), nil))
	refs, err := s.Objects(t.Context(), "")
	must(t, err)
	tables, err := s.Describe(t.Context(), refs)
	must(t, err)
	equal(t, len(tables), 26)
	equal(t, slices.IndexFunc(tables, func(t connector.Table) bool { return t.Problem != nil || len(t.Key) == 0 }), -1)
	details := tableOf(t, s, "Order_Details")
	equal(t, columnsOf(details), []string{"OrderID INTEGER", "ProductID INTEGER", "UnitPrice DECIMAL(19,4)", "Quantity SMALLINT", "Discount FLOAT"})
	equal(t, details.Key, []string{"OrderID", "ProductID"})
	equal(t, details.Methods, []connector.Method{connector.Cursor, connector.Compare})

	s = connect(t, serve(t, shared(t, "pyodata_v2_metadata.xml"), nil))
	equal(t, columnsOf(tableOf(t, s, "TemperatureMeasurements")), []string{"Sensor VARCHAR", "Date TIMESTAMP", "DateTimeWithOffset TIMESTAMP WITH TIME ZONE", "Value DOUBLE"})
	equal(t, tableOf(t, s, "Employees").Key, []string{"ID"})
	tables, err = s.Describe(t.Context(), []connector.Ref{{Name: "CitiesNotAddressable"}, {Name: "Nowhere"}})
	must(t, err)
	refused(t, tables[0].Problem, fault.Failed, "only through another entity")
	refused(t, tables[1].Problem, fault.Failed, "has no entity set Nowhere")
}

func TestAPublishedResponse(t *testing.T) {
	metadata := strings.ReplaceAll(metadataOf("1.0", `<Property Name="TicketUUID" Type="Edm.Guid"/><Property Name="TicketType" Type="Edm.String"/>
		<Property Name="CreationDate" Type="Edm.DateTime" display-format="Date"/><Property Name="LastChangeTime" Type="Edm.Time"/>`, ""), `"ID"`, `"Ticket"`)
	s := connect(t, serve(t, metadata, saying(shared(t, "sdk_v2_response_tickets.json"))))
	table := tableOf(t, s, "S")
	_, err := read(t, s, table)
	refused(t, err, fault.Failed, "column LastChangeTime of the row with Ticket = 1 holds ABC")
	table.Columns[4].Type = change.Varchar
	rows, err := read(t, s, table)
	must(t, err)
	equal(t, rows, []string{"1|34c6020a-aaaa-1111-2222-af75a376b0f9||2017-10-04|ABC", "1000000|34c6020a-aaaa-1111-2222-af75a376b0f9||2015-05-04|PT17H17M45S"})
}
