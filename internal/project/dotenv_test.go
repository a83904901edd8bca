package project

import (
	"strings"
	"testing"
)

func FuzzDotenv(f *testing.F) {
	f.Add("export A=\"x\\\"y\" # z\nB='${A}'\nC=${A}${A}", "pa$$ #word")
	f.Fuzz(func(t *testing.T, text, value string) {
		values := map[string]string{}
		if parseDotenv(".env", text+"\n", values) != nil || strings.Contains(value, "'") || len(value) > maxValueBytes {
			return
		}
		if err := parseDotenv(".env", text+"\nLAST='"+value+"'", values); err != nil || values["LAST"] != value {
			t.Errorf("got %q, %v; want %q", values["LAST"], err, value)
		}
	})
}
