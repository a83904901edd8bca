package mysql_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/mysql"
	"weir/internal/testkit/mysqltest"
)

// serverWithTLS returns a database, and the file with its server's certificate and key.
func serverWithTLS(t *testing.T, settings mysqltest.Settings) (*mysqltest.Database, string) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	path := writeCertificate(t, donor.TLS.Certificates[0])
	settings["ssl_cert"], settings["ssl_key"] = path, path
	return mysqltest.Private(t, settings), path
}

func signIn(t *testing.T, url string) error {
	source, err := mysql.Kind.Open(t.Context(), connector.Config{URL: url})
	if err != nil {
		return err
	}
	return source.Close()
}

func TestEachPluginSignsInWithAndWithoutTLS(t *testing.T) {
	t.Parallel()
	accounts := map[string]string{"native": "by 'secret'", "ed25519": "via ed25519 using password('secret')"}
	servers := []mysqltest.Settings{{"plugin_load_add": "auth_ed25519"}}
	if !mariaDB {
		accounts = map[string]string{"caching": "with caching_sha2_password by 'secret'", "sha256": "with sha256_password by 'secret'"}
		servers = []mysqltest.Settings{{}, {"authentication_policy": "*:sha256_password"}}
	}
	for _, settings := range servers {
		db, certificate := serverWithTLS(t, settings)
		socket := "socket=" + db.Server.Path("socket")
		for user, identified := range accounts {
			db.Exec("create user " + user + " identified " + identified + "; grant select on *.* to " + user)
			for _, options := range []string{"", "ssl-mode=disabled", "ssl-mode=required", "ssl-ca=" + certificate, socket, socket + "&ssl-mode=disabled"} {
				db.Exec("flush privileges") // which empties the cache of caching_sha2_password
				assert.ErrorContains(t, signIn(t, db.Server.URLAs(user, "wrong", db.Name)+"?"+options), "refused user", "%s %s", user, options)
				for _, attempt := range []string{"first", "cached"} {
					assert.NoError(t, signIn(t, db.Server.URLAs(user, "secret", db.Name)+"?"+options), "%s %s %s", user, options, attempt)
				}
			}
		}
	}
}

func TestAClientCertificateSignsIn(t *testing.T) {
	t.Parallel()
	client := writeCertificate(t, clientCertificate(t))
	db, _ := serverWithTLS(t, mysqltest.Settings{"ssl_ca": client})
	db.Exec("create user certified require x509; grant select, replication slave, replication client on *.* to certified")
	db.URL = db.Server.URLAs("certified", "", db.Name)
	require.ErrorContains(t, signIn(t, db.URL), "refused user certified")
	db.URL += "?ssl-cert=" + client
	applies(t, conformance.Follow(t, systemOf(db), plain, "t"), "delete from t where id = 1")
}

// clientCertificate is its own authority.
func clientCertificate(t *testing.T) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "client"}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key}
}
