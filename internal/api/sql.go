package api

// Queries is the part of the Service that runs users' SQL.
type Queries interface{}
