package record

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
)

// surveyText prints memory as the survey probes do, for a kernel with the given places.
func surveyText(want qpLayout, device string) string {
	const qpAddress, stackAddress, realQP = 0xffff888001230000, 0xffffc90000450000, 0x90
	qp, dev, stack := make([]byte, 512), make([]byte, 1536), make([]byte, 1024)
	binary.NativeEndian.PutUint64(qp[realQP:], qpAddress)
	binary.NativeEndian.PutUint32(qp[want.number:], 1)
	binary.NativeEndian.PutUint32(qp[want.number+typeAfterNumber:], 1)
	copy(dev[want.deviceName-deviceWindow:], device)
	if want.attr == widePorts {
		binary.NativeEndian.PutUint32(stack[want.answer+want.attr.port:], 2)
	} else {
		stack[want.answer+want.attr.port] = 2
	}
	array := func(memory []byte) string {
		var words []string
		for at := 0; at < 512; at += 8 {
			words = append(words, fmt.Sprintf("%#x", binary.NativeEndian.Uint64(memory[at:])))
		}
		return "{" + strings.Join(words, ",") + "}"
	}
	return fmt.Sprintf("    <...>-7 [001] 1.0: survey_call: (f) qp=%#x attr=%#x in_qp=%s in_device=%s in_device2=%s in_device3=%s\n",
		uint64(qpAddress), stackAddress+uint64(want.answer), array(qp), array(dev), array(dev[512:]), array(dev[1024:])) +
		fmt.Sprintf("rdmascope-7 [000] 1.1: survey_return: (g <- f) stack=%#x in_stack=%s in_stack2=%s\n", uint64(stackAddress), array(stack), array(stack[512:]))
}

func TestFindLayout(t *testing.T) {
	for _, want := range []qpLayout{{0xc8, 1168, widePorts, 80}, {0xc0, 1016, narrowPorts, 520}} {
		text := surveyText(want, "mlx5_1") + surveyText(want, "mlx5_0")
		if got, err := findLayout(text, landmark{"mlx5_0", 2}); err != nil || got != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
		if got, err := findLayout(text, landmark{"mlx5_2", 2}); err == nil {
			t.Errorf("another device's QP gave %+v", got)
		}
	}
}
