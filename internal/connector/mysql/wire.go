package mysql

import (
	"bufio"
	"context"
	"database/sql/driver"
	"encoding/binary"
	"io"
	"slices"

	mysql "github.com/go-sql-driver/mysql"

	"weir/internal/fault"
)

var (
	le, be       = binary.LittleEndian, binary.BigEndian
	errMalformed = fault.New("MySQL sent a message that can't be read").Fix("check that nothing between weir and the server rewrites its protocol")
)

const (
	commandDump    = 0x12
	commandPrepare = 0x16
	commandExecute = 0x17
	commandClose   = 0x19

	packetOK    = 0x00
	packetEnd   = 0xfe
	packetError = 0xff

	// fullPacket is the largest size of a packet. A packet of that size is continued by the next.
	fullPacket = 1<<24 - 1
	wireBuffer = 256 << 10
)

// wire is a connection's packets, for rows and events. The driver would allocate for each value, and can't read a binlog.
type wire struct {
	socket io.Writer
	in     *bufio.Reader
	large  []byte
}

// withWire gives work direct access to the connection's packets. work has to read the server's whole
// answer, or fail. If it fails, the connection is closed, and its error is returned unchanged.
func (c *conn) withWire(ctx context.Context, work func(*wire) error) (err error) {
	lost := c.sql.Raw(func(own any) error {
		socket := own.(*driverConn).socket
		stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
		err = work(&wire{socket: socket, in: bufio.NewReaderSize(socket, wireBuffer)})
		if !stop() || err != nil {
			return driver.ErrBadConn
		}
		return nil
	})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	}
	return c.explain(ctx, lost)
}

func (w *wire) send(command byte, argument []byte) error {
	rest := append([]byte{command}, argument...)
	for sequence := byte(0); ; sequence++ {
		size := min(len(rest), fullPacket)
		_, err := w.socket.Write(newPacket(sequence, rest[:size]))
		rest = rest[size:]
		if err != nil || size < fullPacket {
			return err
		}
	}
}

// receive returns a packet that is not empty, and lasts until the next call.
func (w *wire) receive() ([]byte, error) {
	packet, err := w.packet()
	switch {
	case err != nil:
		return nil, err
	case len(packet) == 0:
		return nil, errMalformed
	case packet[0] == packetError && len(packet) >= 9:
		return nil, &mysql.MySQLError{Number: le.Uint16(packet[1:]), Message: string(packet[9:])}
	}
	return packet, nil
}

func (w *wire) packet() ([]byte, error) {
	for w.large = w.large[:0]; ; {
		header, err := w.take(packetHeader)
		if err != nil {
			return nil, err
		}
		size, had := int(le.Uint32(header)&fullPacket), len(w.large)
		if had == 0 && size <= wireBuffer {
			return w.take(size)
		}
		w.large = slices.Grow(w.large, size)[:had+size]
		if _, err := io.ReadFull(w.in, w.large[had:]); err != nil || size < fullPacket {
			return w.large, err
		}
	}
}

func (w *wire) take(n int) ([]byte, error) {
	data, err := w.in.Peek(n)
	_, _ = w.in.Discard(len(data)) // They are in the buffer.
	return data, err
}

// reader parses a message. If it reads past the end, it returns zeros and sets short.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) bytes(n int) []byte {
	if uint(n) > uint(len(r.rest)) {
		r.rest, r.short = nil, true
		return nil
	}
	data := r.rest[:n]
	r.rest = r.rest[n:]
	return data
}

// number reads n bytes, the least first.
func (r *reader) number(n int) uint64 { return littleEndian(r.bytes(n)) }

// packed reads a number whose first byte says how long it is.
func (r *reader) packed() uint64 {
	switch first := r.number(1); first {
	case 0xfc:
		return r.number(2)
	case 0xfd:
		return r.number(3)
	case 0xfe:
		return r.number(8)
	default:
		return first
	}
}

// counted reads bytes after their packed number.
func (r *reader) counted() []byte { return r.bytes(int(r.packed())) }

func littleEndian(data []byte) (x uint64) {
	for i, b := range data {
		x |= uint64(b) << (8 * i & 63)
	}
	return x
}

func bigEndian(data []byte) (x uint64) {
	for _, b := range data {
		x = x<<8 | uint64(b)
	}
	return x
}

func bit(bitmap []byte, i int) bool { return bitmap[i>>3]>>(i&7)&1 != 0 }
