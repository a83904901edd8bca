package api

// Transformations is the part of the Service that only SQL flows and views have.
type Transformations interface{}

// TransformationRun is what a transformation adds to a Run.
type TransformationRun struct {
	Strategy string `json:"strategy,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// TransformationStatus is what a transformation adds to an ObjectStatus.
type TransformationStatus struct{}
