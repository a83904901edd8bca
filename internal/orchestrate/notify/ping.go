package notify

import (
	"context"
	"net/http"
	"net/url"

	mail "github.com/wneessen/go-mail"
)

// pingMailServer signs in to an smtp connection, and sends nothing.
func pingMailServer(ctx context.Context, to MailConfig) (string, error) {
	return "The mail server accepts the sign-in. Nothing was sent.", withMailServer(ctx, to, "refused the sign-in", func(client *mail.Client) error {
		if err := client.DialWithContext(ctx); err != nil {
			return err
		}
		return client.Close()
	})
}

// pingWebServer reports whether the server of an http connection answers at
// all. It leaves the connection's path alone, as a webhook may act on any request.
func pingWebServer(ctx context.Context, to WebConfig) (string, error) {
	s, err := newSession(to)
	if err != nil {
		return "", err
	}
	defer s.close()
	_, err = s.do(ctx, http.MethodOptions, &url.URL{Scheme: s.base.Scheme, Host: s.base.Host}, nil)
	return "The server answers. Only a call can show whether it accepts the credentials.", err
}
