package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"weir/internal/project"
)

// mostUnregistered keeps a token small.
const mostUnregistered = 100

// skips reports whether an error means that a message can be skipped. A tombstone with an unknown schema can't, since it may not be junk.
func skips(in project.Input, message *kgo.Record, err error) bool {
	switch in.BadMessages {
	case "skip":
		return errors.Is(err, errUnreadable) || errors.Is(err, errUnregistered) && message.Value != nil
	case "skip_unregistered":
		return errors.Is(err, errUnreadable) || errors.Is(err, errUnregistered)
	}
	return false
}

// skip counts a message that can't be read. Junk may start like a registered message. But two different messages
// that name the same schema come from a real producer, and only skip_unregistered skips those.
func (p *profiler) skip(in project.Input, message *kgo.Record, cause error) error {
	p.Skipped, p.LastSkipped = p.Skipped+1, messageLocation(message)
	if !errors.Is(cause, errUnregistered) {
		return nil
	}
	id, sum := schemaID(message.Value), shortDigest(message.Value)
	p.LastSkipped += fmt.Sprintf(", which is junk or needs a registry that has the schema %d", id)
	if p.Unregistered[id] == "" && len(p.Unregistered) < mostUnregistered {
		p.Unregistered[id] = sum
	}
	if p.Unregistered[id] != sum && in.BadMessages == "skip" {
		return cause
	}
	return nil
}

// findsSkippedSchema reports whether the registry now has a schema whose absence caused a message to be skipped.
func (c *cluster) findsSkippedSchema(ctx context.Context, p profile) (bool, error) {
	for id := range p.Unregistered {
		_, err := c.registry.schema(ctx, id)
		if !errors.Is(err, errUnregistered) {
			return err == nil, err
		}
	}
	return false, nil
}
