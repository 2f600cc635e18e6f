package ethtool

import (
	"encoding/binary"
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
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

// No emulated adapter has a link mode beyond the first word, or tells what its peer advertises.
func TestSpeeds(t *testing.T) {
	const words = 2
	names := map[int]string{5: "1000baseT/Full", 6: "Autoneg", 31: "25000baseCR/Full", 38: "100000baseCR4/Full", 50: "RS"}
	adapter := Netdev{func(request []byte) error {
		switch {
		case binary.NativeEndian.Uint32(request) == unix.ETHTOOL_GSTRINGS:
			for mode, name := range names {
				copy(request[12+mode*nameSize:], name)
			}
		case request[15] != words:
			request[15] = 256 - words
		default:
			binary.NativeEndian.PutUint32(request[4:], 25000)
			for i, word := range []uint32{1<<5 | 1<<6 | 1<<31, 1<<(38-32) | 1<<(50-32), 1<<5 | 1<<31, 0, 1 << 6, 0} {
				binary.NativeEndian.PutUint32(request[48+4*i:], word)
			}
		}
		return nil
	}}
	want := snapshot.Speeds{Current: opt.Of[uint32](25000), Supported: opt.Of[uint32](100000), Advertised: opt.Of[uint32](25000)}
	if got, err := adapter.Speeds(); got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}
