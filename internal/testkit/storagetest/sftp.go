package storagetest

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"weir/internal/files/storage"
	"weir/internal/testkit/servertest"
)

var openSSH = sync.OnceValues(startOpenSSH)

// SFTP returns a folder that OpenSSH serves to the present user, who signs in with a key made for it.
func SFTP(t testing.TB) *Place {
	t.Helper()
	config := servertest.Need(t, openSSH)
	config.URL += t.TempDir()
	return At(t, config)
}

const sshdConfig = `ListenAddress 127.0.0.1:%d
HostKey %[2]s/host
AuthorizedKeysFile %[2]s/user.pub
PidFile none
StrictModes no
UsePAM no
UseDNS no
PasswordAuthentication no
KbdInteractiveAuthentication no
DisableForwarding yes
MaxStartups 100
Subsystem sftp internal-sftp
ForceCommand internal-sftp
`

func startOpenSSH() (config storage.Config, _ error) {
	sshd, err := servertest.FindProgram("sshd", "/usr/sbin/sshd")
	if err != nil {
		return config, err
	}
	folder, err := os.MkdirTemp("", "weir-sftp-")
	if err != nil {
		return config, err
	}
	me, noUser := user.Current()
	ports, noPort := freePorts(1)
	hostKey, noHostKey := makeKey(filepath.Join(folder, "host"))
	_, noUserKey := makeKey(filepath.Join(folder, "user"))
	if err := errors.Join(noUser, noPort, noHostKey, noUserKey); err != nil {
		return config, err
	}
	if os.Geteuid() == 0 { // sshd then needs the empty folder that its service makes
		if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
			return config, err
		}
	}
	if err := os.WriteFile(filepath.Join(folder, "config"), fmt.Appendf(nil, sshdConfig, ports[0], folder), 0o600); err != nil {
		return config, err
	}
	config.URL = fmt.Sprintf("sftp://%s@127.0.0.1:%d", me.Username, ports[0])
	config.KeyFile, config.HostKey = filepath.Join(folder, "user"), hostKey
	probe, err := storage.Open(context.Background(), config)
	if err != nil {
		return config, err
	}
	defer probe.Close()
	return config, serve(folder, func() error { return probe.Check(context.Background()) }, sshd, "-D", "-e", "-f", filepath.Join(folder, "config"))
}

// makeKey writes a private key and its .pub, and returns the public one.
func makeKey(file string) (string, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", err
	}
	block, noBlock := ssh.MarshalPrivateKey(private, "")
	key, noKey := ssh.NewPublicKey(public)
	if err := errors.Join(noBlock, noKey); err != nil {
		return "", err
	}
	line := ssh.MarshalAuthorizedKey(key)
	return strings.TrimSpace(string(line)), errors.Join(os.WriteFile(file, pem.EncodeToMemory(block), 0o600), os.WriteFile(file+".pub", line, 0o600))
}
