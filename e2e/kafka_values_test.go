package e2e

import (
	"fmt"
	"testing"
)

func TestOtherProducersMessagesArriveAsTheyAre(t *testing.T) {
	p, c := consuming(t, ", key: [id], bad_messages: skip")
	expect := func(want string) {
		t.Helper()
		p.Run("RF")
		p.expectText("rows", fmt.Sprint(p.Rows("from shop_events order by id")), want)
	}
	c.Produce("shop.events", `CORP\alice`, `{"id": "CORP\\alice", "e": "quote", "x": 1e-3}`, "CORPalice", `{"id": "CORPalice", "e": "quote"}`)
	expect(`[[CORP\alice quote 0.001] [CORPalice quote ]]`)
	c.Produce("shop.events", `CORP\alice`, "", "junk", "\x00junk")
	expect("[[CORPalice quote ]]")
	p.Weir("logs", "RF").Expect(0, "skipped: 1")
	c.Produce("shop.events", "user-b", `{"id": "b", "e": "trade", "E": 1, "x": 12345678901234567891}`)
	expect("[[CORPalice quote  ] [b trade 12345678901234567891 1]]")
	c.Produce("shop.events", "user-b", "")
	expect("[[CORPalice quote  ]]")
	p.OK("verify", "RF")

	p.Edit("key: [id]", "key: [id], exclude: [E]")
	expect("[[CORPalice quote ]]")
}
