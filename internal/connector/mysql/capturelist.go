package mysql

import (
	"context"

	"weir/internal/connector/kit/sqldb"
)

// CaptureNames finds only triggers: reading the binlog leaves nothing in the server.
func (s *source) CaptureNames(ctx context.Context) ([]string, error) {
	return sqldb.PartNames(ctx, triggers{s}, triggerHost{s})
}
