package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	netmail "net/mail"
	"strings"

	mail "github.com/wneessen/go-mail"

	"weir/internal/fault"
)

func sendMail(ctx context.Context, to MailConfig, note Note) error {
	message, err := compose(to.From, note)
	if err != nil {
		return err
	}
	return withMailServer(ctx, to, "did not take the e-mail", func(client *mail.Client) error {
		// A server that hangs up once it has the message must not get it again.
		if err := client.DialAndSendWithContext(ctx, message); !message.IsDelivered() {
			return err
		}
		return nil
	})
}

// withMailServer speaks TLS from the start to smtps://, and to smtp:// as soon as the
// server offers it. A password crosses no network in the clear.
func withMailServer(ctx context.Context, to MailConfig, refusal string, talk func(*mail.Client) error) error {
	address, err := parseURL(to.URL)
	if err != nil {
		return err
	}
	port := "25"
	var dialer interface {
		DialContext(ctx context.Context, network, address string) (net.Conn, error)
	} = &net.Dialer{}
	policy := mail.TLSOpportunistic
	if address.Scheme == "smtps" {
		port, dialer, policy = "465", &tls.Dialer{}, mail.NoTLS
	}
	server := net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port))
	conn, err := dialer.DialContext(ctx, "tcp", server)
	if err != nil {
		return fault.Transientf("can't reach the mail server: %w", err).Fix("check that it is up, and the url")
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	options := []mail.Option{
		mail.WithTLSPolicy(policy), mail.WithTimeout(sendTimeout), mail.WithoutNoop(), mail.WithoutRset(),
		mail.WithDialContextFunc(func(context.Context, string, string) (net.Conn, error) { return conn, nil }),
	}
	user, password := credentials(to.User, to.Password, address)
	if user != "" {
		options = append(options, mail.WithUsername(user), mail.WithPassword(password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	client, err := mail.NewClient(address.Hostname(), options...)
	if err == nil {
		err = talk(client)
	}
	if err == nil {
		return nil
	}
	return fault.New("the mail server %s %s: %s", server, refusal, redact(cmp.Or(context.Cause(ctx), err).Error(), []string{password})).
		Fix("check the connection's url, user and password, and the addresses")
}

func compose(from string, note Note) (*mail.Msg, error) {
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := message.From(from); err != nil {
		return nil, err
	}
	recipients, err := netmail.ParseAddressList(strings.Join(note.To, ","))
	if err != nil {
		return nil, err
	}
	message.ToMailAddress(recipients...)
	message.Subject(note.Subject)
	message.SetDateWithValue(note.Time)
	// This keeps out-of-office replies away.
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetBodyString(mail.TypeTextPlain, note.Body)
	return message, nil
}
