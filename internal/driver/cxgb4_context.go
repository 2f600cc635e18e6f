package driver

import (
	"errors"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// decodeCXGB4QP reads the attributes of hw/cxgb4/restrack.c, which only the kernel's own QPs have. They come in three
// runs that share names: the send queue from "sqid", its first and last pending entry, each from "idx", and the
// receive queue from "rqid".
func decodeCXGB4QP(o *snapshot.Object) (*snapshot.QPContext, error) {
	send := attributes(o.Driver.Attrs).from("sqid")
	if send == nil {
		return nil, nil
	}
	receive := send.from("rqid")
	send = send[:len(send)-len(receive)]
	c := &snapshot.QPContext{}
	c.Send, c.Receive = cxgb4Queue(send), cxgb4Queue(receive)
	if !c.Send.OK {
		return nil, errors.New("its send queue's attributes are incomplete, or disagree")
	}
	c.Flushed = send.number("flushed").V != 0
	c.AwaitsCompletion = opt.Of(false)
	for entry := send.from("idx"); entry != nil; entry = entry[1:].from("idx") {
		if entry.number("signaled").V != 0 && entry.number("complete") == opt.Of[uint32](0) && !c.Flushed {
			c.AwaitsCompletion.V = true
		}
	}
	return c, nil
}

func cxgb4Queue(as attributes) opt.Value[snapshot.WorkQueue] {
	used, size, producer, consumer := as.number("in_use"), as.number("size"), as.number("pidx"), as.number("cidx")
	if !used.OK || !size.OK || !producer.OK || !consumer.OK || used.V > size.V {
		return opt.Value[snapshot.WorkQueue]{}
	}
	return opt.Of(snapshot.WorkQueue{Unit: snapshot.Requests, Outstanding: used.V, Capacity: size.V, Producer: producer.V, Consumer: consumer.V})
}

func decodeCXGB4CQ(o *snapshot.Object) (*snapshot.CQContext, error) {
	as := attributes(o.Driver.Attrs)
	number, failed := as.number("cqid"), as.number("error")
	if !number.OK || !failed.OK {
		return nil, nil
	}
	c := &snapshot.CQContext{Number: number, Status: snapshot.CQWorking, Consumer: as.number("cidx")}
	if failed.V != 0 {
		c.Status = snapshot.CQFailed
	}
	return c, nil
}
