package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"weir/internal/api"
)

// serverLog is a server's own log: for people on stderr, or under --json for programs on stdout.
type serverLog struct {
	*slog.Logger
	json bool
}

func (p *printer) newServerLog() serverLog {
	if p.json {
		return serverLog{slog.New(slog.NewJSONHandler(p.stdout, nil)), true}
	}
	return serverLog{Logger: slog.New(plainLog{p.stderr})}
}

var logLevels = map[api.Level]slog.Level{api.Warning: slog.LevelWarn, api.Error: slog.LevelError}

// show logs the server's notices, and the logs and ends of the runs that it starts itself.
func (l serverLog) show(news api.Progress) error {
	record, detail := slog.NewRecord(time.Now(), slog.LevelInfo, news.Notice, 0), slog.String("notice", news.Notice)
	switch {
	case news.Run != nil && !news.Run.Ended():
		return nil
	case news.Run != nil:
		record.Time, record.Message, detail = *news.Run.EndedAt, headline(news.Run), slog.Any("run", news.Run)
		if news.Run.Status == api.Failed {
			record.Level = slog.LevelError
		}
	case news.Line != nil:
		record.Time, record.Level, record.Message, detail = news.Line.Time, logLevels[news.Line.Level], logText(*news.Line), slog.Any("line", news.Line)
	}
	if l.json {
		record.AddAttrs(detail)
	}
	return l.Handler().Handle(context.Background(), record)
}

// plainLog writes a record's time, its message and its attributes. It is given no groups or attributes of its own.
type plainLog struct{ io.Writer }

func (plainLog) Enabled(context.Context, slog.Level) bool { return true }
func (l plainLog) WithAttrs([]slog.Attr) slog.Handler     { return l }
func (l plainLog) WithGroup(string) slog.Handler          { return l }

func (l plainLog) Handle(_ context.Context, record slog.Record) error {
	parts := []string{localTime(record.Time), record.Message}
	for attr := range record.Attrs {
		parts = append(parts, attr.String())
	}
	_, err := fmt.Fprintln(l, printable(strings.Join(parts, " ")))
	return err
}
