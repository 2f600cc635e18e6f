package devlink

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"rdmascope/internal/snapshot"
)

func TestADumpThatDoesNotExistIsNotAskedFor(t *testing.T) {
	if _, err := new(Conn).Dump(snapshot.DevlinkHandle{}, snapshot.HealthReporter{Name: "fw"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func FuzzMessageText(f *testing.F) {
	e := netlink.NewAttributeEncoder()
	e.Flag(unix.DEVLINK_ATTR_FMSG_PAIR_NEST_START, true)
	e.String(unix.DEVLINK_ATTR_FMSG_OBJ_NAME, "syndrome")
	e.Uint32(unix.DEVLINK_ATTR_FMSG_OBJ_VALUE_DATA, 8)
	e.Flag(unix.DEVLINK_ATTR_FMSG_NEST_END, true)
	seed, _ := e.Encode()
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var text messageText
		for d, err := netlink.NewAttributeDecoder(data); err == nil && d.Next(); {
			text.add(d)
		}
		if string(data) == string(seed) && string(text.out) != "syndrome: 8" {
			t.Errorf("got %q", text.out)
		}
	})
}
