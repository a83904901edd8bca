package access

import (
	"reflect"
	"testing"

	"weir/internal/api"
)

var viewerOfA = api.Caller{Grants: []api.Grant{{Space: "A", Role: api.Viewer}}}

func TestEveryRouteHasTypesThatCanBeNarrowed(t *testing.T) {
	for _, route := range api.Routes {
		_, item, response := route.Types()
		for _, sent := range []reflect.Type{item, response} {
			if sent == nil {
				continue
			}
			if _, _, err := narrow(viewerOfA, reflect.Zero(sent).Interface()); err != nil {
				t.Errorf("%s: %v", route.Method, err)
			}
		}
	}
}

func TestAnUnknownTypeIsRefused(t *testing.T) {
	type secret struct{ Space string }
	if value, visible, err := narrow(viewerOfA, secret{"B"}); err == nil || visible || value != nil {
		t.Errorf("got %v, visible %t, and the error %v", value, visible, err)
	}
	pass := new(Guard).filterItems(viewerOfA, func(item any) error {
		t.Errorf("%v was sent", item)
		return nil
	})
	if pass(secret{"B"}) == nil {
		t.Error("the item was dropped without an error")
	}
}
