package server

import (
	"net/http"
	"time"
)

// writer notes a reply's status, and gives up on a caller who is too slow to send or to read.
type writer struct {
	http.ResponseWriter
	control *http.ResponseController
	status  int
}

func newWriter(w http.ResponseWriter) *writer {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // the connections of net/http all have deadlines
	_ = control.SetWriteDeadline(time.Time{})
	return &writer{w, control, http.StatusOK}
}

// arrived lifts the deadline for the body, which would otherwise end the call.
func (w *writer) arrived() { _ = w.control.SetReadDeadline(time.Time{}) }

func (w *writer) expectRead() { _ = w.control.SetWriteDeadline(time.Now().Add(writeTimeout)) }

func (w *writer) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *writer) Write(p []byte) (written int, err error) {
	defer w.control.SetWriteDeadline(time.Time{}) //nolint:errcheck // see newWriter
	for written < len(p) && err == nil {
		var n int
		w.expectRead()
		n, err = w.ResponseWriter.Write(p[written:min(len(p), written+256<<10)])
		written += n
	}
	return written, err
}

func (w *writer) FlushError() error {
	defer w.control.SetWriteDeadline(time.Time{}) //nolint:errcheck // see newWriter
	w.expectRead()
	return w.control.Flush()
}
