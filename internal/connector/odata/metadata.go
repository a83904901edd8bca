package odata

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"weir/internal/fault"
)

const maxMetadataBytes = 128 << 20

// edmx is as much of $metadata as weir uses. The tags name no namespaces, so they fit V2, V4 and SAP's attributes.
type edmx struct {
	XMLName xml.Name `xml:"Edmx"`
	Version string   `xml:"Version,attr"`
	Schemas []struct {
		Namespace   string           `xml:"Namespace,attr"`
		Alias       string           `xml:"Alias,attr"`
		Entities    []*edmType       `xml:"EntityType"`
		Complex     []*edmType       `xml:"ComplexType"`
		Enums       []*edmProperty   `xml:"EnumType"`
		Definitions []*edmProperty   `xml:"TypeDefinition"`
		Containers  []*edmContainer  `xml:"EntityContainer"`
		Annotations []edmAnnotations `xml:"Annotations"`
	} `xml:"DataServices>Schema"`
}

type edmType struct {
	Name        string        `xml:"Name,attr"`
	Base        string        `xml:"BaseType,attr"`
	Semantics   string        `xml:"semantics,attr"`
	Open        string        `xml:"OpenType,attr"`
	Key         []edmProperty `xml:"Key>PropertyRef"`
	Properties  []edmProperty `xml:"Property"`
	Navigations []edmProperty `xml:"NavigationProperty"`
	// derived are the types that have it as their base.
	derived []*edmType
}

type edmProperty struct {
	Name       string `xml:"Name,attr"`
	Type       string `xml:"Type,attr"`
	Underlying string `xml:"UnderlyingType,attr"`
	Precision  string `xml:"Precision,attr"`
	Scale      string `xml:"Scale,attr"`
	Display    string `xml:"display-format,attr"`
	Filterable string `xml:"filterable,attr"`
	Role       string `xml:"aggregation-role,attr"`
}

type edmContainer struct {
	edmAnnotations
	Name      string   `xml:"Name,attr"`
	Sets      []edmSet `xml:"EntitySet"`
	Functions []struct {
		Name       string     `xml:"Name,attr"`
		Method     string     `xml:"HttpMethod,attr"`
		Parameters []struct{} `xml:"Parameter"`
	} `xml:"FunctionImport"`
}

type edmSet struct {
	edmAnnotations
	Name        string `xml:"Name,attr"`
	Type        string `xml:"EntityType,attr"`
	Tracking    string `xml:"change-tracking,attr"`
	Countable   string `xml:"countable,attr"`
	Addressable string `xml:"addressable,attr"`
}

type edmAnnotations struct {
	Target string `xml:"Target,attr"`
	List   []struct {
		Term   string `xml:"Term,attr"`
		Values []struct {
			Property string `xml:"Property,attr"`
			Bool     string `xml:"Bool,attr"`
			Inner    string `xml:"Bool"`
		} `xml:"Record>PropertyValue"`
	} `xml:"Annotation"`
}

// tracking returns "true" or "false" if the annotations say whether changes are tracked, and otherwise "".
func (a edmAnnotations) tracking() string {
	for _, annotation := range a.List {
		if strings.HasSuffix(annotation.Term, ".ChangeTracking") {
			for _, value := range annotation.Values {
				if value.Property == "Supported" {
					return value.Bool + strings.TrimSpace(value.Inner)
				}
			}
			return "true"
		}
	}
	return ""
}

// service is what $metadata says.
type service struct {
	root *url.URL
	v4   bool
	sets map[string]*set
	// types, and simple for enumerations and type definitions, have each under all its names.
	types  map[string]*edmType
	simple map[string]*edmProperty
}

func (c *client) readMetadata(ctx context.Context, root *url.URL) (*service, error) {
	address := below(root, "$metadata")
	response, err := c.get(ctx, address, http.Header{"Accept": {"application/xml"}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	limited := &io.LimitedReader{R: response.Body, N: maxMetadataBytes}
	s, err := parseMetadata(limited, root)
	switch {
	case limited.N == 0:
		return nil, fault.New("the $metadata of %s is larger than the limit of %d MiB", root.Path, maxMetadataBytes>>20)
	case err == nil || ctx.Err() != nil || fault.Explained(err):
		return s, err
	}
	return nil, unreadable(address, response, fmt.Errorf("it is not OData metadata: %w", err))
}

func parseMetadata(from io.Reader, root *url.URL) (*service, error) {
	var document edmx
	if err := xml.NewDecoder(from).Decode(&document); err != nil {
		return nil, err
	}
	s := &service{root: root, v4: strings.HasPrefix(document.Version, "4"), sets: map[string]*set{}, types: map[string]*edmType{}, simple: map[string]*edmProperty{}}
	// tracking is by the name of a container, or of it and a set.
	tracking := map[string]string{}
	for _, schema := range document.Schemas {
		for _, prefix := range []string{schema.Namespace + ".", schema.Alias + ".", ""} {
			for _, t := range slices.Concat(schema.Entities, schema.Complex) {
				s.types[prefix+t.Name] = t
			}
			for _, enum := range schema.Enums {
				s.simple[prefix+enum.Name] = &edmProperty{Underlying: "Edm.String"}
			}
			for _, definition := range schema.Definitions {
				s.simple[prefix+definition.Name] = definition
			}
		}
		for _, annotations := range schema.Annotations {
			if said := annotations.tracking(); said != "" {
				tracking[annotations.Target[strings.LastIndexByte(annotations.Target, '.')+1:]] = said
			}
		}
	}
	for _, schema := range document.Schemas {
		for _, t := range slices.Concat(schema.Entities, schema.Complex) {
			if base := s.types[t.Base]; base != nil && t.Base != "" {
				base.derived = append(base.derived, t)
			}
		}
		for _, container := range schema.Containers {
			s.addSets(container, tracking)
		}
	}
	return s, nil
}
