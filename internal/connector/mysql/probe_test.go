package mysql

import (
	"testing"

	"weir/internal/stall"
)

func TestWhatASilentThreadIsTakenFor(t *testing.T) {
	for a, want := range map[activity]stall.State{
		{}:                                  stall.Idle,
		{restarted: true, command: "Query"}: stall.Idle,
		{restarted: true, elsewhere: true}:  stall.Idle,
		{elsewhere: true, command: "Sleep"}: stall.Unknown,
		{command: "Sleep"}:                  stall.Idle,
		{command: "Binlog Dump GTID"}:       stall.Idle,
		{command: "Execute", state: "Sending to client"}:             stall.Idle,
		{command: "Execute", state: "Sending data"}:                  stall.Working,
		{command: "Query", state: "Updating", blockers: "thread 8"}:  stall.Blocked,
		{command: "Query", state: "Waiting for table metadata lock"}: stall.Blocked,
	} {
		if got := a.finding("7"); got.State != want {
			t.Errorf("%+v: got %+v, want state %d", a, got, want)
		}
	}
}
