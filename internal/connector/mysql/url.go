package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// options maps the ways in which clients spell an option, without - and _, to weir's own. Those
// that map to nothing concern how values are sent, which is weir's to choose.
var options = map[string]string{
	"sslmode": "ssl-mode", "tls": "ssl-mode", "ssl": "ssl-mode", "usessl": "ssl-mode",
	"sslca": "ssl-ca", "sslrootcert": "ssl-ca", "sslcert": "ssl-cert", "sslkey": "ssl-key",
	"socket": "socket", "unixsocket": "socket", "user": "user", "password": "password",
	"connecttimeout": "connect-timeout", "timeout": "connect-timeout",
	"charset": "", "collation": "", "characterencoding": "", "parsetime": "", "loc": "", "servertimezone": "",
	"allowpublickeyretrieval": "", "multistatements": "",
}

// ParseURL reads mysql://user:password@host:port/database?ssl-mode=…. Its errors never show the URL.
func ParseURL(address string) (*driver.Config, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" {
		return nil, fault.Invalidf("the url can't be read").Fix("write it as mysql://user:password@host:3306/database, with special characters percent-encoded")
	}
	set, err := parseOptions(parsed.RawQuery)
	if err != nil {
		return nil, err
	}
	config := driver.NewConfig()
	password, _ := parsed.User.Password()
	config.User, config.Passwd = cmp.Or(parsed.User.Username(), set["user"]), cmp.Or(password, set["password"])
	config.Net, config.Addr = "tcp", net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "3306"))
	if set["socket"] != "" {
		config.Net, config.Addr = "unix", set["socket"]
	}
	config.DBName, config.Logger = strings.Trim(parsed.Path, "/"), &driver.NopLogger{}
	timeout := cmp.Or(set["connect-timeout"], "10")
	if config.Timeout, err = time.ParseDuration(strings.TrimSuffix(timeout, "s") + "s"); err != nil {
		return nil, fault.Invalidf("the url's connect-timeout is %s", timeout).Fix("give a number of seconds")
	}
	return config, configureTLS(config, parsed.Hostname(), set)
}

func parseOptions(query string) (map[string]string, error) {
	given, err := url.ParseQuery(query)
	if err != nil {
		return nil, fault.Invalidf("the url's options can't be read").Fix("write them like ?ssl-mode=required&connect-timeout=5")
	}
	set := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		option, known := options[normalizeOption(name)]
		if !known {
			return nil, fault.Invalidf("the url has the unknown option %.40s", name).
				Fix("%s", ident.Suggest(name, slices.Sorted(maps.Values(options)), "use ssl-mode, ssl-ca, ssl-cert, ssl-key, socket or connect-timeout"))
		}
		set[option] = given.Get(name)
	}
	return set, nil
}

func normalizeOption(word string) string {
	return strings.NewReplacer("-", "", "_", "").Replace(ident.Fold(word))
}

// configureTLS follows MySQL's own client: TLS if the server has it, and a check of the certificate if asked or given an authority.
func configureTLS(config *driver.Config, host string, set map[string]string) error {
	mode := cmp.Or(set["ssl-mode"], "preferred")
	if set["ssl-ca"] != "" && slices.Contains([]string{"preferred", "required", "require"}, normalizeOption(mode)) {
		mode = "verify_ca"
	}
	settings := &tls.Config{ServerName: host}
	switch normalizeOption(mode) {
	case "disabled", "disable", "false", "0":
		return nil
	case "preferred", "prefer":
		settings.InsecureSkipVerify, config.AllowFallbackToPlaintext = true, true
	case "required", "require", "skipverify":
		settings.InsecureSkipVerify = true
	case "verifyca":
		settings.InsecureSkipVerify = true
		settings.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, settings.RootCAs) }
	case "verifyidentity", "verifyfull", "true", "1":
	default:
		return fault.Invalidf("the url's ssl-mode is %.40s", mode).Fix("use disabled, preferred, required, verify_ca or verify_identity")
	}
	config.TLS = settings
	// Sign-in by LDAP, PAM or a cloud's token sends the password itself, so it is allowed only if the server's certificate is verified.
	config.AllowCleartextPasswords = !settings.InsecureSkipVerify || settings.VerifyConnection != nil
	return loadCertificates(settings, set)
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	between := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		between.AddCert(certificate)
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: between}); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

func loadCertificates(settings *tls.Config, set map[string]string) error {
	if path := set["ssl-ca"]; path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return fault.Invalidf("the url's ssl-ca can't be read: %w", err).Fix("give the full path of a PEM file")
		}
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(text) {
			return fault.Invalidf("the url's ssl-ca, %s, holds no certificate", path).Fix("give a PEM file")
		}
	}
	if path := cmp.Or(set["ssl-cert"], set["ssl-key"]); path != "" {
		own, err := tls.LoadX509KeyPair(path, cmp.Or(set["ssl-key"], path))
		if err != nil {
			return fault.Invalidf("the url's ssl-cert and ssl-key can't be read: %w", err).Fix("give the full paths of PEM files")
		}
		settings.Certificates = []tls.Certificate{own}
	}
	return nil
}
