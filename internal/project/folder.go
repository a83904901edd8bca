package project

// Folder is one environment of a project on disk.
type Folder struct {
	// Dir is the absolute path of the folder that holds weir.yaml.
	Dir string
	// Env is the environment's name.
	Env string
	// DataDir is the absolute path of the environment's data and state.
	DataDir string
}
