package notify

import (
	"context"
	"net/http"
	"net/url"

	mail "github.com/wneessen/go-mail"

	"weir/internal/project"
)

// PingMailServer signs in to an smtp connection, and sends nothing.
func PingMailServer(ctx context.Context, to project.Endpoint) error {
	return withMailServer(ctx, to, "refused the sign-in", func(client *mail.Client) error {
		if err := client.DialWithContext(ctx); err != nil {
			return err
		}
		return client.Close()
	})
}

// PingWebServer reports whether the server of an http connection answers at
// all. It leaves the connection's path alone, as a webhook may act on any request.
func PingWebServer(ctx context.Context, to project.Endpoint) error {
	s, err := newSession(to)
	if err != nil {
		return err
	}
	defer s.close()
	_, err = s.do(ctx, http.MethodOptions, &url.URL{Scheme: s.base.Scheme, Host: s.base.Host}, nil)
	return err
}
