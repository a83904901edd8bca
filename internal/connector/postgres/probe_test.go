package postgres

import (
	"testing"

	"weir/internal/stall"
)

func TestWhatASilentSessionIsTakenFor(t *testing.T) {
	for name, c := range map[string]struct {
		activity activity
		expected expectation
		want     stall.State
	}{
		"gone":                               {activity{}, expectNothing, stall.Idle},
		"a balancer's other standby":         {activity{elsewhere: true}, expectNothing, stall.Unknown},
		"never got the request":              {activity{pid: "7", waitType: "Client", wait: "ClientRead"}, expectNothing, stall.Idle},
		"can't send its answer":              {activity{pid: "7", waitType: "Client", wait: "ClientWrite"}, expectNothing, stall.Idle},
		"computing":                          {activity{pid: "7"}, expectNothing, stall.Working},
		"locked out":                         {activity{pid: "7", waitType: "Lock", blockers: "process 8"}, expectRows, stall.Blocked},
		"stopped while it was locked out":    {activity{pid: "7", waitType: "Lock"}, expectNothing, stall.Idle},
		"committing to a standby":            {activity{pid: "7", waitType: "IPC", wait: "SyncRep"}, expectNothing, stall.Blocked},
		"a load that reads dead rows":        {activity{pid: "7", waitType: "IO", wait: "DataFileRead"}, expectRows, stall.Working},
		"a load that is stopped":             {activity{pid: "7"}, expectRows, stall.Idle},
		"a standby that makes a slot":        {activity{pid: "7", waitType: "Client", wait: "WalSenderWaitForWAL"}, expectNothing, stall.Working},
		"a walsender that is stopped":        {activity{pid: "7", waitType: "Client", wait: "WalSenderWaitForWal"}, expectHeartbeats, stall.Idle},
		"a walsender skipping a transaction": {activity{pid: "7"}, expectBacklog, stall.Working},
		"a walsender reading what it spilt":  {activity{pid: "7", waitType: "IO", wait: "ReorderBufferRead"}, expectBacklog, stall.Working},
		"stopped before it has caught up":    {activity{pid: "7", waitType: "Client", wait: "WalSenderWaitForWal"}, expectBacklog, stall.Idle},
		"stopped while it decodes":           {activity{pid: "7"}, expectHeartbeats, stall.Idle},
		"stopped while it reads the log":     {activity{pid: "7", waitType: "IO", wait: "WALRead"}, expectHeartbeats, stall.Idle},
		"a walsender that is locked out":     {activity{pid: "7", waitType: "Lock", blockers: "process 8"}, expectHeartbeats, stall.Blocked},
	} {
		if got := c.activity.finding(c.expected); got.State != c.want {
			t.Errorf("%s: got %+v, want state %d", name, got, c.want)
		}
	}
}
