package engine

// transforming is what the engine keeps for transformation flows and views.
type transforming struct{}

// transformationKind serves transformation flows and views, persisted or not.
func (e *Engine) transformationKind() kind { return kind{atomic: true, simulates: true} }
