package odata

import (
	"context"
	"net/url"
	"slices"
	"strings"
)

const (
	gatewayPath   = "/sap/opu/odata/"
	cataloguePath = "IWFND/CATALOGSERVICE;v=2/"
)

// isGateway reports whether an address is plainly SAP's gateway or its catalogue.
func isGateway(address *url.URL) bool {
	_, below, found := strings.Cut(strings.ToLower(address.Path), gatewayPath)
	return found && (below == "" || below == "sap/" || strings.HasPrefix(below, "iwfnd/catalogservice"))
}

// isBare reports whether an address that is not a service may be a gateway's host, or a proxy's path to one.
func isBare(address *url.URL) bool {
	return !strings.Contains(strings.ToLower(address.Path), strings.TrimSuffix(gatewayPath, "/"))
}

// belowGateway returns the address of an escaped path below the gateway that base leads to.
func belowGateway(base *url.URL, path string) *url.URL {
	prefix, _, _ := strings.Cut(strings.TrimSuffix(base.EscapedPath(), "/")+gatewayPath, gatewayPath)
	return withPath(base, prefix+gatewayPath+path)
}

// catalogue returns the roots of the gateway's services, by their last segment.
func (s *source) catalogue(ctx context.Context) (map[string]*url.URL, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.roots != nil {
		return s.roots, nil
	}
	root := belowGateway(s.base, cataloguePath)
	services, err := s.list(ctx, root, "ServiceCollection", "ServiceUrl", "TechnicalServiceName")
	if err != nil {
		return nil, err
	}
	s.roots = map[string]*url.URL{}
	for _, listed := range services {
		// The listed address is the gateway's own, which a proxy in front of it may spell otherwise.
		path := "sap/" + escapeSegment(listed[1])
		if address, err := url.Parse(listed[0]); err == nil && strings.Contains(address.Path, gatewayPath) {
			_, path, _ = strings.Cut(address.EscapedPath(), gatewayPath)
		} else if slices.Contains([]string{"", ".", ".."}, listed[1]) {
			continue
		}
		service := belowGateway(s.base, strings.TrimSuffix(path, "/")+"/")
		s.roots[lastSegment(service)] = service
	}
	return s.roots, nil
}
