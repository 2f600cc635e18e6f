package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"rdmascope/internal/ib"
)

// structOf builds a structure with members at these places. Each nested structure starts at offset 0 of its parent.
func structOf(places map[string]place) *btf.Struct {
	s, nested := &btf.Struct{}, map[string]map[string]place{}
	for path, p := range places {
		name, rest, isNested := strings.Cut(path, ".")
		if !isNested {
			s.Members = append(s.Members, btf.Member{Name: name, Offset: btf.Bits(8 * p.offset), Type: &btf.Int{Size: uint32(p.size)}})
			continue
		}
		if nested[name] == nil {
			nested[name] = map[string]place{}
		}
		nested[name][rest] = p
	}
	for name, inner := range nested {
		s.Members = append(s.Members, btf.Member{Name: name, Type: structOf(inner)})
	}
	return s
}

// argumentsOf gives ib_query_qp's arguments on a kernel with this layout, less one member.
func argumentsOf(l qpLayout, without string) []btf.Type {
	attr := map[string]place{}
	for i, f := range attrFields {
		attr[f.member] = l.attr[i]
	}
	delete(attr, without)
	qp := structOf(map[string]place{"qp_num": {l.number, 4}, "qp_type": {l.qpType, 4}})
	device := &btf.Pointer{Target: structOf(map[string]place{"name": {l.deviceName, deviceNameSize}})}
	qp.Members = append(qp.Members, btf.Member{Name: "device", Offset: btf.Bits(8 * l.device), Type: device})
	return []btf.Type{&btf.Pointer{Target: qp}, &btf.Pointer{Target: structOf(attr)}}
}

func TestBTFGivesALayoutThatNoKernelHadBefore(t *testing.T) {
	_, attr := knownAttrLayouts()
	for i := range attr {
		attr[i].offset += 24
	}
	want := qpLayout{device: 16, number: 300, qpType: 308, deviceName: 4000, attr: attr}
	if got, err := layoutOf(argumentsOf(want, "")); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}

	wider := want
	wider.attr[attrState].size = 8
	for name, arguments := range map[string][]btf.Type{
		"a missing member": argumentsOf(want, "timeout"), "a member of another size": argumentsOf(wider, ""), "no arguments": nil,
	} {
		if got, err := layoutOf(arguments); !errors.Is(err, errUnknownLayout) {
			t.Errorf("with %s: got %+v, %v", name, got, err)
		}
	}
}

var surveyed = gsiQP{device: "mlx5_0", port: 2, state: ib.QPStateRTS}

// surveyLines prints memory as the survey's probes do, for a kernel with this layout.
func surveyLines(l qpLayout, attrOnStack int, device string) (atCall, atReturn string) {
	const qpAddress, stackAddress, realQP = 0xffff888001230000, 0xffffc90000450000, 0x90
	qp, dev, stack := make([]byte, 512), make([]byte, 1536), make([]byte, 4096)
	binary.NativeEndian.PutUint64(qp[realQP:], qpAddress)
	binary.NativeEndian.PutUint32(qp[l.number:], 1)
	binary.NativeEndian.PutUint32(qp[l.qpType:], uint32(ib.QPTypeGSI))
	copy(dev[l.deviceName-deviceWindow:], device)
	binary.NativeEndian.PutUint32(stack[attrOnStack+l.attr[attrState].offset:], uint32(surveyed.state))
	if port := l.attr[attrPort]; port.size == 1 {
		stack[attrOnStack+port.offset] = byte(surveyed.port)
	} else {
		binary.NativeEndian.PutUint32(stack[attrOnStack+port.offset:], surveyed.port)
	}
	array := func(memory []byte) string {
		var words []string
		for at := 0; at < 512; at += 8 {
			words = append(words, fmt.Sprintf("%#x", binary.NativeEndian.Uint64(memory[at:])))
		}
		return "{" + strings.Join(words, ",") + "}"
	}
	atCall = fmt.Sprintf("    <...>-7 [001] 1.0: survey_call: (f) qp=%#x attr=%#x device=%q qp_num=1 qp_type=1 in_qp=%s in_device=%s in_device2=%s in_device3=%s\n",
		uint64(qpAddress), stackAddress+uint64(attrOnStack), device, array(qp), array(dev), array(dev[512:]), array(dev[1024:]))
	atReturn = fmt.Sprintf("rdmascope-7 [000] 1.1: survey_return: (g <- f) stack=%#x in_stack=%s in_stack2=%s\n",
		uint64(stackAddress), array(stack), array(stack[512:]))
	return atCall, atReturn
}

func TestSurveyFindsTheKnownLayouts(t *testing.T) {
	narrow, wide := knownAttrLayouts()
	for wantDistance, want := range map[int]qpLayout{80: {0, 0xc8, 0xd4, 1168, wide}, 520: {0, 0xc0, 0xcc, 1016, narrow}} {
		// Another QP is queried inside the call for ours.
		outerCall, outerReturn := surveyLines(want, wantDistance, surveyed.device)
		innerCall, innerReturn := surveyLines(want, 8, "mlx5_1")
		s := survey{surveyed, parseCalls(outerCall + innerCall + innerReturn + outerReturn)}
		if got, distance, err := s.layout(); err != nil || got != want || distance != wantDistance {
			t.Errorf("got %+v, %d, %v; want %+v, %d", got, distance, err, want, wantDistance)
		}
		if distance, err := s.attrOnStack(); err != nil || distance != wantDistance {
			t.Errorf("got %d, %v; want %d", distance, err, wantDistance)
		}

		s.qp.device = "mlx5_2"
		if got, _, err := s.layout(); err == nil {
			t.Errorf("another device's QP gave %+v", got)
		}
		if got, err := s.attrOnStack(); err == nil {
			t.Errorf("another device's QP gave %d", got)
		}
	}
}

func TestSurveyAssumesNoLayout(t *testing.T) {
	_, wide := knownAttrLayouts()
	moved := wide
	moved[attrPort].offset += 8
	for name, c := range map[string]struct {
		attr     attrLayout
		distance int
	}{"a port in another place": {moved, 80}, "attributes out of sight": {wide, 2000}} {
		atCall, atReturn := surveyLines(qpLayout{0, 0xc8, 0xd4, 1168, c.attr}, c.distance, surveyed.device)
		if got, _, err := (survey{surveyed, parseCalls(atCall + atReturn)}).layout(); !errors.Is(err, errUnknownLayout) {
			t.Errorf("with %s: got %+v, %v", name, got, err)
		}
	}
}

func FuzzSurvey(f *testing.F) {
	_, wide := knownAttrLayouts()
	atCall, atReturn := surveyLines(qpLayout{0, 0xc8, 0xd4, 1168, wide}, 80, surveyed.device)
	f.Add(atCall + atReturn)
	f.Fuzz(func(t *testing.T, trace string) {
		if got, distance, err := (survey{surveyed, parseCalls(trace)}).layout(); err == nil && (distance < 0 || got.number < 0) {
			t.Errorf("got %+v, %d", got, distance)
		}
	})
}
