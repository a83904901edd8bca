package project

// Input is how a files or kafka source reads an object.
type Input struct{}
