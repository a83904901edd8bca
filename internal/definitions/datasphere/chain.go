package datasphere

import (
	"cmp"
	"slices"
	"strconv"

	"weir/internal/project/yamledit"
)

// runs has the activities that are a run in weir, by application. A view or a remote table then keeps its rows.
var runs = map[string][]string{
	"REPLICATION_FLOWS": nil, "TRANSFORMATION_FLOWS": nil, "DATA_FLOWS": nil, "TASK_CHAINS": nil,
	"VIEWS": {"PERSIST"}, "REMOTE_TABLES": {"REPLICATE"},
}

// ports gives the key for each outcome that a link may ask for.
var ports = map[string]string{"COMPLETED": "after", "FAILED": "after_error", "ANY": "after_end"}

func (c *converter) chain(_ string, chain *value) (*value, error) {
	if c.StubSources {
		return nil, nil
	}
	chain = cmp.Or(chain.Get("contents"), chain)
	ids, taken := map[string]string{}, map[string]int{}
	var nodes []*value
	var start string
	for _, node := range items(chain.Get("nodes")) {
		switch kind := node.Get("type").String(); kind {
		case "START":
			start = node.Get("id").String()
		case "TASK":
			id := c.reference(at(node, "taskIdentifier", "objectId").String())
			taken[id]++
			if taken[id] > 1 {
				id += "_" + strconv.Itoa(taken[id])
			}
			ids[node.Get("id").String()], nodes = id, append(nodes, node)
		default:
			return nil, refuse("it has a node of type %q, which weir does not know", kind)
		}
	}
	awaited := map[string]map[string][]string{}
	for _, link := range items(chain.Get("links")) {
		from, to, status := at(link, "startNode", "nodeId").String(), at(link, "endNode", "nodeId").String(), at(link, "startNode", "statusRequired").String()
		switch {
		case from == start:
			continue
		case ids[from] == "" || ids[to] == "":
			return nil, refuse("it has a link from node %.20s to %.20s, which are not both tasks", from, to)
		case ports[status] == "":
			return nil, refuse("it has a link on the status %q, which weir does not know", status)
		case awaited[to] == nil:
			awaited[to] = map[string][]string{}
		}
		awaited[to][ports[status]] = append(awaited[to][ports[status]], ids[from])
	}
	tasks := make([]*value, len(nodes))
	for i, node := range nodes {
		var err error
		if tasks[i], err = c.task(node, ids[node.Get("id").String()], awaited[node.Get("id").String()]); err != nil {
			return nil, err
		}
	}
	c.note("an export has no schedules or notifications; add schedule: and alerts:")
	return object(field{"tasks", cmp.Or(list(tasks...), &value{Kind: yamledit.List})}), nil
}

func (c *converter) task(node *value, id string, awaited map[string][]string) (*value, error) {
	identifier := node.Get("taskIdentifier")
	application, activity, name := identifier.Get("applicationId").String(), identifier.Get("activity").String(), identifier.Get("objectId").String()
	activities, known := runs[application]
	if !known || activities != nil && !slices.Contains(activities, activity) {
		return nil, refuse("weir does not know its task %s %s on %s", application, activity, name)
	}
	if len(awaited["after"])+len(awaited["after_error"])+len(awaited["after_end"]) > 1 {
		c.note("%s has several links, which are taken as an ALL join; for ANY, write after_any", id)
	}
	c.refreshed[name] = true
	if id == c.reference(name) {
		id = ""
	}
	return object(field{"id", text(id)}, field{"run", text(c.reference(name))}, field{"after", texts(awaited["after"])},
		field{"after_error", texts(awaited["after_error"])}, field{"after_end", texts(awaited["after_end"])}, field{"ignore_error", flag(isTrue(node.Get("ignoreError")))}), nil
}
