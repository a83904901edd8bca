package odata

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"weir/internal/fault"
)

// responseError is a response that is not what was asked for.
type responseError struct {
	host, path string
	code       int
	// words are the service's own message or, for status 200, what is wrong with the response.
	words string
}

func (a *responseError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s answered %s for %s: %s", a.host, statusText(a.code), a.path, a.words), ": ")
}

// hasStatus reports whether an error is an answer of one of the given status codes.
func hasStatus(err error, codes ...int) bool {
	a, ok := errors.AsType[*responseError](err)
	return ok && slices.Contains(codes, a.code)
}

func statusText(code int) string { return fmt.Sprint(code, " ", http.StatusText(code)) }

func (c *client) refusal(address *url.URL, response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // The status says enough without it.
	words := strings.Join(strings.FieldsFunc(c.signIn.hide(messageIn(text)), func(r rune) bool { return r == ' ' || unicode.IsControl(r) }), " ")
	code := response.StatusCode
	problem := &fault.Error{Kind: fault.KindOfHTTP(code), Cause: &responseError{c.base.Host, address.Path, code, fmt.Sprintf("%.300s", words)}}
	switch target, err := response.Location(); {
	case code/100 == 3 && err == nil && origin(target) != origin(c.base):
		return problem.Fix("it redirects to %s://%s, and weir sends credentials only to the url's own server, so correct the url or the sign-in", target.Scheme, target.Host)
	case code == http.StatusUnauthorized:
		return problem.Fix("check the connection's user, password, client and oauth")
	case code == http.StatusForbidden:
		return problem.Fix("check that the service is active and that the user may read it")
	case code == http.StatusNotFound, code == http.StatusBadRequest && lastSegment(address) == "$metadata":
		return problem.Fix("check that the url is a service's root or an SAP gateway, and the container")
	}
	return problem
}

// messageIn returns the message of an OData error, in the JSON of either version or in XML.
func messageIn(text []byte) string {
	var v2 struct {
		Error struct{ Message struct{ Value string } }
	}
	var v4 struct{ Error struct{ Message string } }
	var atom struct {
		Message string `xml:"message"`
	}
	// At most one form fits, and the others stay empty.
	_, _, _ = json.Unmarshal(text, &v2), json.Unmarshal(text, &v4), xml.Unmarshal(text, &atom)
	return cmp.Or(v2.Error.Message.Value, v4.Error.Message, atom.Message)
}

// unreadable is the error for a response of status 200 that is not OData.
func unreadable(address *url.URL, response *http.Response, cause error) error {
	a := &responseError{address.Host, address.Path, http.StatusOK, cause.Error()}
	if strings.Contains(response.Header.Get("Content-Type"), "html") {
		a.words = "it is a web page"
	}
	return &fault.Error{Cause: a, Remedy: "check that the url is an OData service's root, and that it does not lead to a sign-in page"}
}

// unreachable leaves out the request's address, whose options may be secrets.
func unreachable(host string, err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return fault.New("can't trust %s: %v", host, err).Fix("add its authority's certificate to the system's, or name a file of them in SSL_CERT_FILE")
	}
	return fault.Transientf("can't reach %s: %v", host, err).Fix("check the url, and that the server is running")
}
