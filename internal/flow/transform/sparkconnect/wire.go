package sparkconnect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/url"

	"google.golang.org/protobuf/proto"

	"weir/internal/fault"
	"weir/internal/stall"
)

// maxReplyBytes is the size of the largest reply that is read. No table's rows come this way.
const maxReplyBytes = 64 << 20

// call makes a gRPC call. It reads each of the answers into reply, and then calls take.
func (s *Session) call(ctx context.Context, method string, message, reply proto.Message, take func() error) error {
	body, err := proto.Marshal(message)
	if err != nil {
		return fault.New("Spark takes only text that is UTF-8: %w", err)
	}
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))), body...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.server.URL+"/spark.connect.SparkConnectService/"+method, bytes.NewReader(frame))
	if err != nil {
		return err
	}
	request.Header = s.server.Headers.Clone()
	request.Header.Set("Content-Type", "application/grpc")
	request.Header.Set("Te", "trailers")
	// The transport's pings find a server that is dead.
	response, err := stall.Requests{Base: s.transport, Session: stall.Endless}.RoundTrip(request)
	if err != nil {
		return s.unreachable(ctx, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return s.proxyError(response)
	}
	for {
		err := readFrame(response.Body, reply)
		if err == io.EOF { //nolint:errorlint // Only the bare one is a stream's clean end.
			return s.status(ctx, response)
		} else if err != nil {
			return s.unreachable(ctx, err)
		}
		if err := take(); err != nil {
			return err
		}
	}
}

// callOnce makes a call that has one answer.
func (s *Session) callOnce(ctx context.Context, method string, message, reply proto.Message) error {
	return s.call(ctx, method, message, reply, func() error { return nil })
}

var errNotSpark = errors.New("its reply is not one of Spark Connect")

func readFrame(stream io.Reader, reply proto.Message) error {
	var head [5]byte
	if _, err := io.ReadFull(stream, head[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(head[1:])
	if head[0] != 0 || size > maxReplyBytes {
		return errNotSpark
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(stream, body); err != nil {
		return errors.New("its reply broke off")
	}
	if proto.Unmarshal(body, reply) != nil {
		return errNotSpark
	}
	return nil
}

// The status codes of gRPC that are told apart.
const (
	succeeded       = "0"
	denied          = "7"
	unimplemented   = "12"
	unavailable     = "14"
	unauthenticated = "16"
)

// status reads how a call has ended. One without a reply says so in its header.
func (s *Session) status(ctx context.Context, response *http.Response) error {
	get := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	message, err := url.PathUnescape(get("Grpc-Message"))
	if err != nil {
		message = get("Grpc-Message")
	}
	switch get("Grpc-Status") {
	case succeeded:
		return nil
	case "", unimplemented:
		return s.at(fault.New("the server is not Spark Connect, version 4 or later").Fix("correct the url"))
	case unavailable:
		return s.unreachable(ctx, errors.New(cmp.Or(message, "it is unavailable")))
	case denied, unauthenticated:
		return s.at(fault.New("Spark refused the sign-in").Fix("give the url its token, as in sc://host/;token=${SPARK_TOKEN}"))
	}
	return parseError(message)
}

// proxyError is the error of a proxy in front of Spark.
func (s *Session) proxyError(response *http.Response) error {
	if response.StatusCode >= http.StatusInternalServerError {
		return s.at(fault.Transientf("the server answered %s", response.Status))
	}
	return s.at(fault.New("the server answered %s", response.Status).Fix("correct the url and its token"))
}

func (s *Session) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.at(fault.Transientf("can't reach Spark: %w", err).Fix("start its Connect server, or correct the url"))
}

func (s *Session) at(err error) error { return fault.At(s.name, err) }
