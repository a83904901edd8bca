package mysql

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"math/rand/v2"

	"github.com/klauspost/compress/zstd"

	"weir/internal/data/change"
	"weir/internal/fault"
)

// The kinds of event. Those from 160 on are MariaDB's.
const (
	eventQuery             = 2
	eventRotate            = 4
	eventFormat            = 15
	eventCommit            = 16
	eventLoadData          = 18
	eventTableMap          = 19
	eventInsert1           = 23
	eventDelete1           = 25
	eventIncident          = 26
	eventHeartbeat         = 27
	eventInsert            = 30
	eventDelete            = 32
	eventGTID              = 33
	eventAnonymousGTID     = 34
	eventPrepare           = 38
	eventPartialUpdate     = 39
	eventPayload           = 40
	eventHeartbeat2        = 41
	eventTaggedGTID        = 42
	eventMariaGTID         = 162
	eventEncryption        = 164
	eventCompressedQuery   = 165
	eventCompressedInsert1 = 166
	eventCompressedInsert  = 169
	eventCompressedDelete  = 171
)

const (
	flagTemporary  = 0x04
	flagArtificial = 0x20
	flagIgnorable  = 0x80

	headerSize = 19
	// largestEvent is the most that a server sends.
	largestEvent = 1 << 30
)

var (
	errLogEnded = fault.Transientf("MySQL ended the binlog, as it does when it shuts down").Fix("run again to resume the load")
	errDamaged  = errors.New("an event in the binlog is damaged")
)

// event is one of the binlog's. Its body lasts until the next is read.
type event struct {
	kind  byte
	flags uint16
	time  uint32
	body  []byte
}

func eventOf(data []byte) event {
	return event{kind: data[4], flags: le.Uint16(data[17:]), time: le.Uint32(data), body: data[headerSize:]}
}

// dump is a binlog as the server sends it to a replica.
type dump struct {
	*wire
	// position is the end of the last event.
	position change.Position
	checksum bool
}

// dump starts a binlog dump at a position, or before it, and passes it to work. If wait is set, the dump blocks at
// the end of the log. The connection is closed afterwards, and work's error is returned unchanged.
func (c *conn) dump(ctx context.Context, status logStatus, from change.Position, wait bool, work func(*dump) error) (err error) {
	// These settings make the server send checksums, a heartbeat each second, and MariaDB's own kinds of event.
	if err := c.exec(ctx, `set @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',
		@master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000, @mariadb_slave_capability = 4`); err != nil {
		return err
	}
	if offsetOf(from) > math.MaxUint32 {
		from = positionAt(fileOf(from), firstOffset)
	}
	request := append(le.AppendUint32(nil, uint32(offsetOf(from))), 1, 0)
	if wait {
		request[4] = 0
	}
	// The server disconnects a reader when another connects with the same id, so each picks a random one.
	request = append(le.AppendUint32(request, rand.Uint32()|1<<31), status.fileName(fileOf(from))...)
	c.watchdog.ExpectHeartbeats()
	errDumpOver := errors.New("the server takes no command after this one")
	err = c.withWire(ctx, func(w *wire) error {
		if err := w.send(commandDump, request); err != nil {
			return err
		}
		if err := work(&dump{wire: w, position: from}); err != nil {
			return err
		}
		return errDumpOver
	})
	if errors.Is(err, errDumpOver) {
		return nil
	}
	return c.explain(ctx, err)
}

func (d *dump) next() (event, error) {
	packet, err := d.receive()
	switch {
	case err != nil:
		return event{}, err
	case packet[0] == packetEnd:
		return event{}, errLogEnded
	}
	return d.unpack(packet[1:])
}

// unpack checks an event, and notes where it ends.
func (d *dump) unpack(data []byte) (event, error) {
	if len(data) < headerSize {
		return event{}, errDamaged
	}
	e, size := eventOf(data), len(data)
	switch {
	case e.kind == eventFormat && size > headerSize+5:
		d.checksum = data[size-5] == 1
	case d.checksum && (size < headerSize+4 || crc32.ChecksumIEEE(data[:size-4]) != le.Uint32(data[size-4:])):
		return e, errDamaged
	case d.checksum:
		e.body = e.body[:len(e.body)-4]
	}
	switch end := le.Uint32(data[13:]); {
	case e.kind == eventRotate && len(e.body) > 8:
		d.position = positionAt(fileNumber(string(e.body[8:])), le.Uint64(e.body))
	case e.flags&flagArtificial != 0, e.kind == eventHeartbeat, e.kind == eventHeartbeat2:
	case end != 0:
		// The header has only the last 32 bits, and one transaction may fill more.
		d.position += change.Position(end - uint32(d.position))
	case e.kind != eventFormat && e.kind != eventEncryption:
		// From 11.4 on, MariaDB leaves it out within a transaction.
		d.position += change.Position(size)
	}
	return e, nil
}

// inflate undoes MariaDB's compression of the end of an event.
func inflate(data []byte) ([]byte, error) {
	r := reader{rest: data}
	size := bigEndian(r.bytes(int(r.number(1) & 7)))
	in, err := zlib.NewReader(bytes.NewReader(r.rest))
	if err != nil {
		return nil, errDamaged
	}
	plain, err := io.ReadAll(io.LimitReader(in, int64(min(size, largestEvent))))
	if err != nil || uint64(len(plain)) != size {
		return nil, errDamaged
	}
	return plain, nil
}

// payloads unpacks the transactions that MySQL has compressed, an event at a time.
type payloads struct {
	zstd *zstd.Decoder
	one  bytes.Buffer
}

func (p *payloads) each(body []byte, handle func(event) error) (err error) {
	const compressionField, uncompressed = 2, 255
	r, compressed := reader{rest: body}, true
	for name := r.packed(); name != 0; name = r.packed() {
		if value := (reader{rest: r.counted()}); name == compressionField {
			compressed = value.packed() != uncompressed
		}
	}
	var in io.Reader = bytes.NewReader(r.rest)
	if compressed {
		if p.zstd == nil {
			if p.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
				return err
			}
		}
		if p.zstd.Reset(in) != nil {
			return errDamaged
		}
		in = p.zstd
	}
	for err == nil {
		p.one.Reset()
		if n, err := io.CopyN(&p.one, in, headerSize); n == 0 && errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errDamaged
		}
		size := int64(le.Uint32(p.one.Bytes()[9:]))
		if _, err := io.CopyN(&p.one, in, min(size, largestEvent)-headerSize); err != nil || int64(p.one.Len()) != size || p.one.Bytes()[4] == eventPayload {
			return errDamaged
		}
		err = handle(eventOf(p.one.Bytes()))
	}
	return err
}
