package engine

// replicating is what the engine keeps for replication flows.
type replicating struct{}

func (*replicating) close() error { return nil }

func (e *Engine) replicationKind() kind { return kind{} }
