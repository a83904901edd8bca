package server

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"weir/internal/api"
	"weir/internal/fault"
)

// checkOrigin refuses a request whose host name is not the server's, which stops DNS rebinding.
// If the request acts, it also refuses a browser's cross-origin request, even a GET.
func (n *network) checkOrigin(r *http.Request, acts bool) error {
	if !n.isOwnHost((&url.URL{Host: r.Host}).Hostname()) {
		return api.Refuse(http.StatusForbidden, fault.Invalidf("this server is not known by the host name %.200s", r.Host).Fix("start it with --url, to give it its name"))
	}
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	foreign := site != "" && site != "same-origin" && site != "none"
	if origin != "" && !strings.EqualFold(origin, n.baseURL.String()) {
		from, err := url.Parse(origin)
		foreign = foreign || err != nil || !strings.EqualFold(from.Host, r.Host)
	}
	if foreign && acts {
		return api.Refuse(http.StatusForbidden, fault.New("a page on another origin can't use this server").Fix("to follow a link, paste it into the address bar"))
	}
	return nil
}

func (n *network) isOwnHost(host string) bool {
	_, notAddress := netip.ParseAddr(host)
	listening, _, _ := net.SplitHostPort(n.Address) // it is empty if there is none
	for _, name := range []string{"localhost", listening, n.baseURL.Hostname()} {
		if strings.EqualFold(host, name) {
			return true
		}
	}
	if notAddress != nil && n.TLS != nil && n.TLS.GetCertificate != nil {
		certificate, err := n.TLS.GetCertificate(nil)
		return err == nil && certificate.Leaf.VerifyHostname(host) == nil
	}
	return notAddress == nil
}
