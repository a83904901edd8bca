package project

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"weir/internal/project/secret"
)

// key is what the tags of a field say about its key in the files:
//
//	json:"name"        the key, unless key:"name" gives another or file:"-" hides it
//	file:"required"    it must be set
//	file:"short"       a scalar in place of the whole mapping is this key's value
//	default:"text"     its value when it is not set
//	enum:"a,b"         its values
//	range:"1,9"        its least and greatest number
//	needs:"other"      it may be set only beside that key
//	file:"path"        it names a file, from the project's folder
//	secret:"whole"     which part of it is secret: see secret.Part
type key struct {
	name            string
	field           reflect.StructField
	required, short bool
	fallback        string
	enum            []string
	least, most     int
	needs           string
	path            bool
	secret          secret.Part
	// alsoKnown are keys of its mapping that are decoded elsewhere, and that a misspelled one may stand for.
	alsoKnown []string
}

// shape is the keys of one struct.
type shape struct {
	keys  []*key
	names []string
	short *key
	// at is the index of the field that takes the mapping's place, if there is one.
	at []int
	// own is the field with the tag `own`, if there is one. It stands for keys that are decoded later.
	own *reflect.StructField
}

// side says whose keys the field with the tag `own` stands for.
func (s *shape) side() side { return side(s.own.Tag.Get("own")) }

var shapes sync.Map

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := &shape{}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		name = cmp.Or(field.Tag.Get("key"), name)
		if field.Type == reflect.TypeFor[Pos]() {
			s.at = field.Index
		}
		if field.Tag.Get("own") != "" {
			s.own = &field
		}
		if name == "" || name == "-" || field.Tag.Get("file") == "-" {
			continue
		}
		k := keyOf(name, field)
		s.keys, s.names = append(s.keys, k), append(s.names, name)
		if k.short {
			s.short = k
		}
	}
	shapes.Store(t, s)
	return s
}

func keyOf(name string, field reflect.StructField) *key {
	list := func(tag string) []string {
		return strings.FieldsFunc(field.Tag.Get(tag), func(r rune) bool { return r == ',' })
	}
	k := &key{
		name: name, field: field, fallback: field.Tag.Get("default"), enum: list("enum"),
		required: slices.Contains(list("file"), "required"), short: slices.Contains(list("file"), "short"),
		needs: field.Tag.Get("needs"), path: slices.Contains(list("file"), "path"), secret: secret.Part(field.Tag.Get("secret")),
	}
	k.most = math.MaxInt32
	if bounds := list("range"); len(bounds) == 2 {
		k.least, _ = strconv.Atoi(bounds[0])
		k.most, _ = strconv.Atoi(bounds[1])
	}
	return k
}

// file is the keys at the top of a file.
type file struct {
	// The project's name.
	Name string `json:"name"`
	// What the project or this file is for.
	Description string `json:"description"`
	// The space of this file's objects.
	Space string `json:"space" default:"main"`
	// Limits and defaults for the whole project.
	Settings DeclaredSettings `json:"settings"`
	// Spaces, which group objects. One need not be declared to be used.
	Spaces map[string]Space `json:"spaces"`
	// What differs from one environment to the next. --env or WEIR_ENV chooses one.
	Environments map[string]environment `json:"environments"`
	// The systems that flows read and that tasks and alerts call.
	Connections map[string]Connection `json:"connections"`
	// Settings of tables that flows write, and open tables.
	Tables map[string]Table `json:"tables"`
	// Named queries.
	Views map[string]View `json:"views"`
	// Tables of a source under local names, read live or from a replica.
	RemoteTables map[string]RemoteTable `json:"remote_tables"`
	// Flows that copy a source's tables, and then their changes.
	ReplicationFlows map[string]ReplicationFlow `json:"replication_flows"`
	// Flows that keep a table equal to a query.
	TransformationFlows map[string]TransformationFlow `json:"transformation_flows"`
	// Flows that read from anywhere, shape the rows in steps, and write them anywhere.
	DataFlows map[string]DataFlow `json:"data_flows"`
	// SQL statements, or Python that runs some, as one transaction.
	Procedures map[string]Procedure `json:"procedures"`
	// Tasks that run in a given order.
	Chains map[string]Chain `json:"task_chains"`
}

// wholeFile stands for the key that a file's mapping does not have.
var wholeFile = &key{name: "the file"}

// environment is what one environment sets differently.
type environment struct {
	// What the environment is for.
	Description string `json:"description"`
	// Only `weir deploy` changes what is deployed.
	Protected bool `json:"protected"`
	// Settings that replace the project's.
	Settings *node `json:"settings"`
	// By the name of a connection, keys that replace its own.
	Connections *node `json:"connections"`
	// By the name of an object, keys that replace its own. Mappings merge; lists are replaced.
	Overrides *node `json:"overrides"`
}
