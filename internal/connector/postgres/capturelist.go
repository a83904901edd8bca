package postgres

import "context"

func (s *source) CaptureNames(ctx context.Context) ([]string, error) {
	rows, err := triggerHost{s}.Query(ctx, `select slot_name from pg_replication_slots where database = current_database()
		union select pubname from pg_publication union select nspname from pg_namespace`)
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = row[0]
	}
	return names, err
}
