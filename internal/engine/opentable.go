package engine

// openTableKind is asked about every declared table, and minds the open ones.
func (e *Engine) openTableKind() kind { return kind{} }
