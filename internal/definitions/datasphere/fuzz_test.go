package datasphere_test

import (
	"os"
	"testing"

	"weir/internal/definitions/datasphere"
	"weir/internal/definitions/edit"
	"weir/internal/project/yamledit"
	"weir/internal/testkit/projecttest"
)

// Whatever is converted must read back from its YAML as it was, so that no text of an export becomes structure.
func FuzzConvertedObjectsReadBack(f *testing.F) {
	shop, err := os.ReadFile("testdata/shop.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(shop)
	f.Add([]byte(`{"taskchains":{"C":{"nodes":[{"type":"TASK","taskIdentifier":{"applicationId":"DATA_FLOWS"}}]}}}`))
	f.Add([]byte(`{"definitions":{"V":{"kind":"entity","query":{"SELECT":{"from":{"join":"left","args":[{"ref":["A"]},{"ref":["B"],"as":"b"}],"on":[{"ref":["A","x"]},"=",{"val":1}]}}}}}}`))
	f.Add([]byte(`{"definitions":{"R":{"kind":"entity","@DataWarehouse.remote.connection":"C","@DataWarehouse.remote.entity":"s\u007ft","elements":{"a":{"type":"cds.Date"}}}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		export, err := datasphere.Parse(data)
		if err != nil {
			return
		}
		for _, stubs := range []bool{true, false} {
			for _, o := range export.Convert(datasphere.Options{Space: "main", Types: projecttest.Types, StubSources: stubs}) {
				if o.Value == nil {
					if o.Reason == "" {
						t.Fatalf("%s is left out without a reason", o.Name)
					}
					continue
				}
				text, _ := edit.Render([]edit.Item{{Kind: o.Kind, Name: o.Name, Value: o.Value}})
				file, err := yamledit.Parse(text)
				if err != nil {
					t.Fatalf("%v\n%s", err, text)
				}
				if read := file.Documents[0].Get(o.Kind + "s").Get(o.Name.Name); !read.Equal(o.Value) {
					t.Fatalf("wrote %s\nread %s", o.Value.JSON(), read.JSON())
				}
			}
		}
	})
}
