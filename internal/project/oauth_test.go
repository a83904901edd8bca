package project_test

import (
	"encoding/json"
	"strings"
	"testing"

	"weir/internal/project"
)

func TestAClientSecretIsNeverWrittenOut(t *testing.T) {
	text, err := json.Marshal(project.Connection{Type: project.OData, OAuth: project.OAuth{ClientID: "weir", ClientSecret: "hush"}})
	if err != nil || strings.Contains(string(text), "hush") || !strings.Contains(string(text), "weir") {
		t.Error(string(text), err)
	}
}
