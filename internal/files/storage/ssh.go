package storage

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"weir/internal/fault"
	"weir/internal/stall"
)

const handshakeTimeout = 30 * time.Second

// login is how to connect to an SSH server, and how to verify its host key.
type login struct {
	host   string
	config ssh.ClientConfig
}

func newLogin(address *url.URL, config Config) (l login, err error) {
	typed, _ := address.User.Password()
	l.host = net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "22"))
	l.config.User = cmp.Or(address.User.Username(), config.User)
	if l.config.User == "" {
		return l, fault.Invalidf("the user is not named").Fix("write the url like sftp://user@host/folder")
	}
	if l.config.Auth, err = authMethods(cmp.Or(typed, config.Password), config.KeyFile); err != nil {
		return l, err
	}
	if config.HostKey != "" {
		return l, l.trustKey(config.HostKey)
	}
	return l, l.trustFile(cmp.Or(config.KnownHosts, ownFile("known_hosts")))
}

func ownFile(name string) string { return filepath.Join(os.Getenv("HOME"), ".ssh", name) }

// authMethods signs in with a key, whose passphrase the password may be, or with the password. Without either it tries the user's own keys, as ssh does.
func authMethods(password, keyFile string) (methods []ssh.AuthMethod, _ error) {
	files := []string{keyFile}
	if keyFile == "" && password == "" {
		files = []string{ownFile("id_ed25519"), ownFile("id_ecdsa"), ownFile("id_rsa")}
	}
	var keys []ssh.Signer
	for _, file := range files {
		text, err := os.ReadFile(file)
		var key ssh.Signer
		if err == nil {
			key, err = ssh.ParsePrivateKey(text)
		}
		if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked && password != "" {
			key, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(password))
			password = "" // it is not for the server's eyes
		}
		if err == nil {
			keys = append(keys, key)
		} else if keyFile != "" {
			return nil, fault.Invalidf("key_file can't be read: %v", err).Fix("name a private key, and give its passphrase as password:")
		}
	}
	methods = append(methods, ssh.PublicKeys(keys...))
	if password != "" {
		methods = append(methods, ssh.Password(password), ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{password}, len(questions)), nil
		}))
	}
	return methods, nil
}

// trustKey takes a public key, or its fingerprint.
func (l *login) trustKey(text string) error {
	fingerprint := strings.TrimSpace(text)
	if strings.HasPrefix(fingerprint, "SHA256:") {
		l.acceptKeyTypes(ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSA)
	} else if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text)); err == nil {
		fingerprint = ssh.FingerprintSHA256(key)
		l.acceptKeyTypes(key.Type())
	} else {
		return fault.Invalidf("host_key can't be read").Fix("write it like ssh-ed25519 AAAA..., or as the fingerprint SHA256:...")
	}
	l.config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if ssh.FingerprintSHA256(key) != fingerprint {
			return unknownHostKey(key, "is not the connection's host_key")
		}
		return nil
	}
	return nil
}

func (l *login) trustFile(file string) error {
	check, err := knownhosts.New(file)
	if errors.Is(err, fs.ErrNotExist) {
		check, err = knownhosts.New()
	}
	if err != nil {
		return fault.Invalidf("%s can't be read: %v", file, err)
	}
	// A server has several keys, and presents the kind that is asked for. knownhosts lists
	// the known keys only in the error for a mismatch, so this provokes one.
	nobody, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](check(l.host, &net.TCPAddr{}, nobody)); ok {
		for _, known := range mismatch.Want {
			l.acceptKeyTypes(known.Key.Type())
		}
	}
	if l.config.HostKeyAlgorithms == nil {
		l.acceptKeyTypes(ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSA)
	}
	l.config.HostKeyCallback = func(host string, remote net.Addr, key ssh.PublicKey) error {
		if check(host, remote, key) != nil {
			return unknownHostKey(key, "is not in "+file)
		}
		return nil
	}
	return nil
}

// acceptKeyTypes adds kinds of key that the server may show.
func (l *login) acceptKeyTypes(kinds ...string) {
	for _, kind := range kinds {
		if kind == ssh.KeyAlgoRSA {
			l.config.HostKeyAlgorithms = append(l.config.HostKeyAlgorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		l.config.HostKeyAlgorithms = append(l.config.HostKeyAlgorithms, kind)
	}
}

func unknownHostKey(key ssh.PublicKey, why string) error {
	return fault.New("the server's key %s", why).Fix("if its administrator confirms it, set host_key: %s on the connection", ssh.FingerprintSHA256(key))
}

func (l login) dial(ctx context.Context) (*ssh.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	socket, err := stall.Dial(ctx, "tcp", l.host)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	conn, channels, requests, err := ssh.NewClientConn(socket, l.host, &l.config)
	if refusal, ours := errors.AsType[*fault.Error](err); ours {
		return nil, refusal
	} else if err != nil && fault.KindOf(classify(err)) != fault.Transient {
		return nil, fault.New("%s can't sign in: %v", l.config.User, err).Fix("check the connection's password or key_file")
	} else if err != nil {
		return nil, err
	}
	return ssh.NewClient(conn, channels, requests), nil
}
