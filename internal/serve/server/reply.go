package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"

	"weir/internal/api"
	"weir/internal/fault"
)

const (
	jsonType    = "application/json"
	problemType = "application/problem+json"
	eventType   = "text/event-stream"

	// maxCollectedBytes bounds an answer that is gathered in memory.
	maxCollectedBytes = 32 << 20
)

// reply is one form in which a call is answered.
type reply interface {
	// begin is called once the call is admitted.
	begin() error
	send(item any) error
	end(response any, err error)
}

func writeJSON(w http.ResponseWriter, status int, mediaType string, value any) {
	w.Header().Set("Content-Type", mediaType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // a caller who left needs no answer
}

func problemOf(err error) api.Trouble {
	status := api.StatusOf(err)
	return api.Trouble{Status: status, Title: http.StatusText(status), Detail: err.Error(), Faults: api.FaultsOf(err)}
}

func writeProblem(w http.ResponseWriter, problem api.Trouble) {
	if problem.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="weir"`)
	}
	writeJSON(w, problem.Status, problemType, problem)
}

func refuse(w http.ResponseWriter, err error) { writeProblem(w, problemOf(err)) }

// stream is a reply whose status goes out first, so a caller who got none knows that nothing was done.
type stream struct {
	w         http.ResponseWriter
	mediaType string
	begun     bool
}

func (s *stream) begin() error {
	s.begun = true
	s.w.Header().Set("Content-Type", s.mediaType)
	s.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the items back
	return http.NewResponseController(s.w).Flush()
}

func (s *stream) write(format string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.writeRaw(fmt.Appendf(nil, format, text))
}

func (s *stream) writeRaw(text []byte) error {
	if _, err := s.w.Write(text); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}

// frames is one api.Frame a line.
type frames struct{ stream }

const itemFrame = `{"item":%s}` + "\n"

func (f *frames) send(item any) error { return f.write(itemFrame, item) }

func (f *frames) end(response any, err error) {
	if err == nil {
		err = f.write(`{"result":%s}`+"\n", response)
	}
	if !f.begun {
		refuse(f.w, err)
	} else if err != nil {
		_ = f.write("%s\n", api.Frame{Faults: api.FaultsOf(err), Closing: errors.Is(err, api.ErrClosing)}) // a caller who left needs no answer
	}
}

// events are server-sent. A browser connects again by itself when they end.
type events struct{ stream }

func (e *events) send(item any) error {
	switch event := item.(api.Event); {
	case event == api.Event{}:
		return e.write(": %s\n\n", "alive")
	case event.Refresh:
		return e.write("retry: 1000\ndata: %s\n\n", item)
	}
	return e.write("data: %s\n\n", item)
}

func (e *events) end(_ any, err error) {
	if !e.begun {
		refuse(e.w, err)
	}
}

// document is one JSON value.
type document struct {
	w       http.ResponseWriter
	route   api.Route
	request any
	// collector is nil where the items are only progress.
	collector collector
	bytes     int
}

func (*document) begin() error { return nil }

func (d *document) send(item any) error {
	if d.collector != nil {
		d.bytes += d.collector.add(item)
		if d.bytes > maxCollectedBytes {
			return fault.New("the answer is larger than the limit of %d MB", maxCollectedBytes>>20).Fix("ask for less, or stream it with Accept: %s", api.FrameType)
		}
	}
	return nil
}

func (d *document) end(response any, err error) {
	if err != nil {
		refuse(d.w, err)
		return
	}
	if paged, ok := d.request.(api.Paged); ok {
		if next := paged.Next(response); next != nil {
			target, _ := d.route.Target(next) // its path is that of this request
			d.w.Header().Set("Link", "<"+target+`>; rel="next"`)
		}
	}
	if d.collector != nil {
		d.collector.finish(response)
		response = d.collector
	}
	writeJSON(d.w, http.StatusOK, jsonType, response)
}

// collector gathers a method's items and its response into one JSON value.
type collector interface {
	// add returns about how much memory the item takes.
	add(item any) int
	finish(response any)
}

func collectorFor(item reflect.Type) collector {
	switch item {
	case reflect.TypeFor[api.LogLine]():
		return &Log{Lines: []api.LogLine{}}
	case reflect.TypeFor[api.SQLRows]():
		return &SQLAnswer{Columns: []api.SQLColumn{}, Rows: [][]*string{}}
	}
	return nil
}

// Log is a run with its lines.
type Log struct {
	api.Run
	Lines []api.LogLine `json:"lines"`
}

func (l *Log) add(item any) int {
	line := item.(api.LogLine)
	l.Lines = append(l.Lines, line)
	return 100 + len(line.Message)
}

func (l *Log) finish(response any) { l.Run = response.(api.Run) }

// SQLAnswer is the rows of a script's last statement, and the counts of what it wrote.
type SQLAnswer struct {
	Columns []api.SQLColumn `json:"columns"`
	Rows    [][]*string     `json:"rows"`
	api.SQLResult
}

func (a *SQLAnswer) add(item any) (bytes int) {
	part := item.(api.SQLRows)
	a.Columns, a.Rows = append(a.Columns, part.Columns...), append(a.Rows, part.Rows...)
	for _, row := range part.Rows {
		for _, value := range row {
			bytes += 8
			if value != nil {
				bytes += len(*value)
			}
		}
	}
	return bytes
}

func (a *SQLAnswer) finish(response any) { a.SQLResult = response.(api.SQLResult) }
