package ethtool

import (
	"encoding/binary"
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

// No emulated adapter has a firmware dump, so this one follows ethtool_get_dump_data.
func adapterWithDump(dump string, announced uint32) Netdev {
	return Netdev{func(request []byte) error {
		switch binary.NativeEndian.Uint32(request) {
		case unix.ETHTOOL_GET_DUMP_FLAG:
			binary.NativeEndian.PutUint32(request[12:], announced)
		case unix.ETHTOOL_GET_DUMP_DATA:
			room := binary.NativeEndian.Uint32(request[12:])
			binary.NativeEndian.PutUint32(request[12:], uint32(copy(request[16:][:room], dump)))
		default:
			return unix.EOPNOTSUPP
		}
		return nil
	}}
}

func TestFirmwareDump(t *testing.T) {
	if data, err := adapterWithDump("crash", 100).FirmwareDump(); string(data) != "crash" {
		t.Errorf("got %q, %v", data, err)
	}
	if _, err := adapterWithDump("", 0).FirmwareDump(); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("without a dump: %v", err)
	}
	if _, err := adapterWithDump("", MaxDumpSize+1).FirmwareDump(); err == nil {
		t.Error("an oversized dump was fetched")
	}
}
