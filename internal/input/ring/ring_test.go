package ring

import (
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"rdmascope/internal/event"
	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/property"
)

func streamOf(g Geometry, cpu int, pages ...[]byte) *Stream {
	return &Stream{CPU: cpu, Geometry: g, NextPage: func() (page []byte, err error) {
		if len(pages) > 0 {
			page, pages = pages[0], pages[1:]
		}
		return page, nil
	}}
}

func TestPackedRecordsMergeBackInOrder(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		g := Geometry{rapid.Bool().Draw(t, "big-endian"), rapid.SampledFrom([]int{4, 8}).Draw(t, "long"), 512}
		var want, got []Record
		packers, pages, now := [3]Packer{{Geometry: g}, {Geometry: g}, {Geometry: g}}, [3][][]byte{}, time.Duration(0)
		for range rapid.IntRange(0, 60).Draw(t, "records") {
			now += time.Duration(rapid.Int64Range(1, 1<<40).Draw(t, "gap"))
			r := Record{
				Time: now, CPU: rapid.IntRange(0, 2).Draw(t, "cpu"), Lost: rapid.SampledFrom([]int64{0, 0, 0, 9, Uncounted}).Draw(t, "lost"),
				Data: slices.Repeat([]byte{1, 2, 3, byte(len(want))}, rapid.IntRange(1, 100).Draw(t, "words")),
			}
			want = append(want, r)
			if page := packers[r.CPU].Add(&r); page != nil {
				pages[r.CPU] = append(pages[r.CPU], page)
			}
		}
		var streams []*Stream
		for cpu := range packers {
			streams = append(streams, streamOf(g, cpu, append(pages[cpu], packers[cpu].Page())...))
		}
		for _, until := range []time.Duration{now / 2, Forever} {
			if err := Merge(streams, until, func(r *Record) { got = append(got, *r) }); err != nil || len(got) > 0 && got[len(got)-1].Time > until {
				t.Fatalf("up to %v: %v, %v", until, got, err)
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

var little = Geometry{LongSize: 8, PageSize: 4096}

func pageOf(words ...uint32) []byte {
	page := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, 1000), uint64(4*len(words)))
	for _, word := range words {
		page = binary.LittleEndian.AppendUint32(page, word)
	}
	return page
}

func TestDiscardedRecordsAndAbsoluteTimes(t *testing.T) {
	var times []time.Duration
	page := pageOf(5<<typeBits|typePadding, 8, 0, 2<<typeBits|1, 0, 7<<typeBits|typeStamp, 1, 1, 0)
	err := Merge([]*Stream{streamOf(little, 0, page)}, Forever, func(r *Record) { times = append(times, r.Time) })
	if want := []time.Duration{1007, 1<<deltaBits + 7}; err != nil || !slices.Equal(times, want) {
		t.Errorf("got %d, %v; want %d", times, err, want)
	}
}

func TestOneDamagedCPUDoesNotHideTheOthers(t *testing.T) {
	count := 0
	err := Merge([]*Stream{streamOf(little, 0, pageOf(0, 4000)), streamOf(little, 1, pageOf(1, 0))}, Forever, func(*Record) { count++ })
	if count != 1 || !errors.Is(err, ErrDamaged) {
		t.Errorf("%d records, %v", count, err)
	}
}

// The format is the first that the kernel had for this event, cut down, with its P_Key.
const oldReceive = `name: ib_mad_recv_done_handler
ID: 7
	field:u8 mgmt_class;	offset:8;	size:1;	signed:0;
	field:u8 method;	offset:9;	size:1;	signed:0;
	field:u16 attr_id;	offset:10;	size:2;	signed:0;
	field:u64 tid;	offset:12;	size:8;	signed:0;
	field:u16 pkey;	offset:20;	size:2;	signed:0;
`

func TestDecodeFollowsTheFormatInEitherByteOrder(t *testing.T) {
	for _, g := range []Geometry{little, {BigEndian: true, LongSize: 8}} {
		d := Decoder{Geometry: g, TaskOf: func(pid int32) event.Task { return event.Task{PID: pid, Name: "t"} }}
		if err := d.AddFormat(oldReceive); err != nil {
			t.Fatal(err)
		}
		data := g.Order().AppendUint32(append(g.Order().AppendUint16(nil, 7), 0, 0), 42)
		data = g.Order().AppendUint16(append(data, 3, 1, 0, 0x35, 0, 0, 0, 0, 0, 0, 1, 2), 0x8001)
		var lines []string
		d.Decode(&Record{Data: data}, eventtest.Lines(&lines))
		d.Decode(&Record{Data: data[:12]}, eventtest.Lines(&lines))
		const want = "0.000000 t-42 ib_mad_recv_done_handler class=SA method=Get attribute=PathRecord tid=0x102 pkey=0x8001"
		if got := strings.Join(strings.Fields(strings.Join(lines, " ")), " "); got != want || d.Unreadable != 1 {
			t.Errorf("%+v: got %q and %d unreadable", g, got, d.Unreadable)
		}
	}
}

func FuzzPage(f *testing.F) {
	f.Add(oldReceive, pageOf(6, 7, 0, 0, 0, 0, 0))
	f.Add("name: cq_free\nID: 7\nfield:__data_loc char[] a;\toffset:8;\tsize:4;\n", pageOf(4, 7, 0, 2<<16|12, 'x'))
	f.Fuzz(func(_ *testing.T, format string, page []byte) {
		d := Decoder{Geometry: little, TaskOf: func(int32) event.Task { return event.Task{} }}
		_ = d.AddFormat(format)
		_ = Merge([]*Stream{streamOf(little, 0, page)}, Forever, func(r *Record) { d.Decode(r, func(e *event.Event) { _ = e.String() }) })
	})
}
