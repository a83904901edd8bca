package engine

func (e *Engine) procedureKind() kind { return kind{atomic: true} }
