// Package odata reads OData V2 and V4 services, and follows their delta links
// and SAP's operational delta queue (ODP).
//
// Every request goes to the configured host, whatever a link names. Only
// Subscribe and Unsubscribe change anything in a service. A set is decoded as
// it arrives, in memory that does not grow with it.
package odata

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"weir/internal/connector"
	"weir/internal/fault"
)

// source is one service, or a gateway to many.
type source struct {
	*client
	// gateway is set if the url is no service's root.
	gateway bool

	mu sync.Mutex
	// roots is the gateway's catalogue, once it has been read.
	roots map[string]*url.URL
	// fresh holds, by container, metadata that was read for the Describe that follows.
	fresh map[string]*service
	// probed says by a set's address whether it tracks changes.
	probed sync.Map
}

func open(ctx context.Context, config Config) (connector.Source, error) {
	c, err := newClient(config)
	if err != nil {
		return nil, err
	}
	s := &source{client: c, fresh: map[string]*service{}}
	if err = s.discover(ctx); err != nil {
		c.close()
		return nil, err
	}
	return s, nil
}

// discover finds out whether the url is a service or a gateway.
func (s *source) discover(ctx context.Context) error {
	var serviceErr error
	if !isGateway(s.base) {
		s.fresh[""], serviceErr = s.readMetadata(ctx, s.base)
		if !hasStatus(serviceErr, 200, 400, 403, 404) || !isBare(s.base) {
			return serviceErr
		}
	}
	s.gateway = true
	// A user may read services, and yet not their list.
	switch _, err := s.catalogue(ctx); {
	case err == nil, serviceErr == nil && hasStatus(err, 403, 404), s.base.Path == "/" && hasStatus(err, 403):
		return nil
	default:
		return cmp.Or(serviceErr, err)
	}
}

// Containers lists a single service under the empty name. A flow may also use the service's own name.
func (s *source) Containers(ctx context.Context) ([]string, error) {
	if !s.gateway {
		return slices.Compact([]string{"", lastSegment(s.base)}), nil
	}
	roots, err := s.catalogue(ctx)
	return slices.Sorted(maps.Keys(roots)), err
}

func (s *source) Objects(ctx context.Context, container string) ([]connector.Ref, error) {
	service, err := s.service(ctx, container, true)
	if err != nil {
		return nil, err
	}
	var refs []connector.Ref
	for _, name := range slices.Sorted(maps.Keys(service.sets)) {
		refs = append(refs, connector.Ref{Container: container, Name: name})
	}
	return refs, nil
}

// service returns a container's metadata. With keep, the next call gets the same.
func (s *source) service(ctx context.Context, container string, keep bool) (*service, error) {
	if !s.gateway && strings.EqualFold(container, lastSegment(s.base)) {
		container = ""
	}
	s.mu.Lock()
	found := s.fresh[container]
	delete(s.fresh, container)
	s.mu.Unlock()
	if found == nil {
		root, err := s.root(ctx, container)
		if err == nil {
			found, err = s.readMetadata(ctx, root)
		}
		if err != nil {
			return nil, err
		}
	}
	if keep {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.fresh[container] = found
	}
	return found, nil
}

func (s *source) root(ctx context.Context, container string) (*url.URL, error) {
	switch {
	case !s.gateway && container == "":
		return s.base, nil
	case !s.gateway:
		return nil, fault.New("the url names a single service, which is not %s", container).Fix("leave container out")
	}
	roots, err := s.catalogue(ctx)
	if err != nil && !hasStatus(err, 403, 404) {
		return nil, err
	}
	if root := roots[container]; root != nil {
		return root, nil
	}
	return belowGateway(s.base, "sap/"+escapeSegment(container)+"/"), nil
}

func (s *source) Close() error {
	s.close()
	return nil
}
