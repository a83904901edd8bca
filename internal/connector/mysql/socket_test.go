package mysql

import (
	"bufio"
	"crypto/tls"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func greetingOf(offersTLS bool, plugin string) []byte {
	capabilities := "\xff\xf7"
	if offersTLS {
		capabilities = "\xff\xff"
	}
	return []byte("\x0a8.4.0\x00\x39\x30\x00\x00challeng\x00" + capabilities + "\xff\x02\x00\xff\x01\x15" + string(make([]byte, 10)) + "e of 20 byte\x00" + plugin + "\x00")
}

// mockSignIn greets one client and asks it to switch to a plugin. It accepts whatever it then
// hears, and returns that. The result is empty if the client gave up before it had said anything.
func mockSignIn(conn net.Conn, certificate *tls.Config, plugin string) (heard string) {
	defer conn.Close()
	sequence := byte(0)
	send := func(body string) {
		_, _ = conn.Write(newPacket(sequence, []byte(body)))
		sequence += 2
	}
	receive := func() string {
		body, _ := (&wire{in: bufio.NewReader(iotest.OneByteReader(conn))}).packet()
		return string(body)
	}
	send(string(greetingOf(certificate != nil, "sha256_password")))
	if len(receive()) == 32 {
		conn = tls.Server(conn, certificate)
		sequence++
		receive()
	}
	send("\xfe" + plugin + "\x00challenge of 20 byte\x00")
	heard = receive()
	if plugin == "caching_sha2_password" {
		send("\x01\x04") // The password is not in the cache.
		heard = receive()
	}
	send("\x00\x00\x00\x02\x00\x00\x00")
	return heard
}

func TestThePasswordIsSentOnlyOverTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	for _, c := range []struct {
		options, plugin string
		certificate     *tls.Config
		heard, refusal  string
	}{
		{"", "caching_sha2_password", donor.TLS, "secret\x00", ""},
		{"", "sha256_password", donor.TLS, "secret\x00", ""},
		{"", "caching_sha2_password", nil, "\x02", ""},
		{"ssl-mode=disabled", "sha256_password", donor.TLS, "\x01", ""},
		{"ssl-ca=" + authority, "mysql_clear_password", donor.TLS, "secret\x00", ""},
		{"ssl-mode=required", "mysql_clear_password", donor.TLS, "", mysql.ErrCleartextPassword.Error()},
		{"ssl-ca=" + authority, "mysql_clear_password", nil, "", "has no TLS"},
		{"ssl-mode=verify_identity", "mysql_clear_password", donor.TLS, "", "unknown authority"},
	} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		heard := make(chan string)
		go func() {
			conn, _ := listener.Accept()
			_ = listener.Close()
			heard <- mockSignIn(conn, c.certificate, c.plugin)
		}()
		settings, err := ParseURL("mysql://user:secret@" + listener.Addr().String() + "/?" + c.options)
		require.NoError(t, err)
		conn, err := dialer{settings}.Connect(t.Context())
		assert.Equal(t, c.heard, <-heard, "%s %s", c.options, c.plugin)
		if c.refusal != "" {
			assert.ErrorContains(t, Explain(t.Context(), settings, err), c.refusal)
			continue
		}
		require.NoError(t, err)
		assert.EqualValues(t, 12345, conn.(*driverConn).socket.greeting.connectionID)
		_ = conn.Close()
	}
}

func TestAGreetingThatIsCutOffOffersNothing(t *testing.T) {
	assert.Equal(t, &greeting{}, parseGreeting([]byte("\x0a8.4")))
}
