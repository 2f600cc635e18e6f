package event

import (
	"errors"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
)

func TestEveryNumericFieldReadsBack(t *testing.T) {
	var parser LineParser
	property.Check(t, func(t *rapid.T) {
		var e, got Event
		e.Reset(ICMSendReq)
		e.Task = Task{PID: 7, Name: rapid.StringMatching(`[a-z][a-z/:\- ]{0,12}[a-z0-9]`).Draw(t, "task")}
		e.Time = 1
		for f := range numberFields {
			e.Set(f, uint64(rapid.Uint8().Draw(t, fieldInfos[f].name)))
		}
		line := e.String()
		if err := parser.Parse(&got, []byte(line[4:])); err != nil || got.numbers != e.numbers || got.Task.Name != e.Task.Name {
			t.Fatalf("%v:\n%s\n%s", err, line, got.String())
		}
	})
}

func TestOtherLinesAreNotEvents(t *testing.T) {
	for _, line := range []string{
		"", "- - -", "- see icm_send_req", "15.365461: cm_send_req: cm.id=1", "1700000000.123456 node-1 worker icm_send_req failed", "1.000000 many events lost",
	} {
		if err := new(LineParser).Parse(new(Event), []byte(line)); !errors.Is(err, ErrNotEvent) {
			t.Errorf("%q: got %v", line, err)
		}
	}
}

func FuzzLineParser(f *testing.F) {
	f.Add("1.000000 a-1 ib_mad_ib_send_mad class=CM method=Send attribute=REQ tid=0x1 mad_status=0x0000 (success) path=0,1")
	f.Add("1.000000 - mad_packet frame=1 from=lid 1 to=::1 local_id=1 private_data=a b=c qp=1 modifier=0x0 remote_qp=1")
	f.Fuzz(func(_ *testing.T, line string) {
		var e Event
		if new(LineParser).Parse(&e, []byte(line)) == nil {
			_ = e.String()
		}
	})
}
