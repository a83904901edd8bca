package storagetest

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"net"
	"testing"

	"github.com/pkg/sftp"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"weir/internal/files/storage"
)

// SFTPByPassword returns a folder that the test's own process serves, to a user who signs in with a password.
func SFTPByPassword(t testing.TB) *Place {
	t.Helper()
	password := rand.Text()
	server := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) {
		if string(given) != password {
			return nil, errors.New("wrong password")
		}
		return &ssh.Permissions{}, nil
	}}
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	hostKey, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)
	server.AddHostKey(hostKey)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go serveSFTP(socket, server)
		}
	}()
	return At(t, storage.Config{
		URL: "sftp://weir@" + listener.Addr().String() + t.TempDir(), Password: password, HostKey: ssh.FingerprintSHA256(hostKey.PublicKey()),
	})
}

// serveSFTP serves one session. It reports no error, since the client sees them all.
func serveSFTP(socket net.Conn, config *ssh.ServerConfig) {
	defer socket.Close()
	_, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	offered, ok := <-channels
	if !ok {
		return
	}
	channel, requests, err := offered.Accept()
	if err != nil {
		return
	}
	go func() {
		for request := range requests {
			_ = request.Reply(request.Type == "subsystem", nil)
		}
	}()
	if server, err := sftp.NewServer(channel); err == nil {
		_ = server.Serve()
	}
}
