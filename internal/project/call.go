package project

// Call is a request to an HTTP API.
type Call struct {
	// The name of an http connection.
	Connection string `json:"connection" file:"required"`
}
