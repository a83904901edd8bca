package files

import (
	"path"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/files/filetarget"
	"weir/internal/files/storage"
	"weir/internal/project"
)

// Kind is the connection type files.
var Kind = connector.Kind{
	Type: project.ConnectionType{
		Name:  "files",
		Title: "Files",
		Keys:  storage.Config{},
		Roles: project.AsFolder,
		Source: project.SourceType{
			Methods: []string{"files"},
			Formats: formatNames,
			SharedKeys: []string{
				"encoding", "separator", "quote", "escape", "header", "skip_rows", "sheet", "records",
				"decimal_separator", "date_format", "null_values", "types", "settle",
			},
			Objects:   project.FileObjects,
			SplitName: splitName,
		},
		Target:     filetarget.Type,
		Datasphere: []string{"S3", "GCS", "WASB", "ADL", "ADL_V2", "ADL_GEN2", "SFTP"},
	},
	Open:       connector.Opener(Open),
	OpenTarget: connector.Opener(filetarget.Open),
}

var formatNames = []string{"csv", "excel", "xlsx", "json", "jsonl", "parquet"}

// splitName leaves a pattern of folders in the name, because a container is one folder.
func splitName(object string) (folder, name string) {
	folder, name = path.Split(object)
	if strings.Contains(folder, "*") {
		return "", object
	}
	return strings.TrimSuffix(folder, "/"), name
}
