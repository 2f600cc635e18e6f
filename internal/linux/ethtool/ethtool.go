// Package ethtool reads a netdev's driver, statistics, speeds, pause settings and firmware dumps through SIOCETHTOOL.
// The layouts are those of include/uapi/linux/ethtool.h. Every call takes the kernel's RTNL lock, and so can block.
package ethtool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"rdmascope/internal/text"

	"golang.org/x/sys/unix"

	"rdmascope/internal/snapshot"
)

// MaxDumpSize bounds a register, EEPROM or firmware dump.
const MaxDumpSize = 256 << 20

// nameSize is ETH_GSTRING_LEN.
const nameSize = 32

// Netdev is a handle on one netdev. What its driver lacks gives an error that is errors.ErrUnsupported.
type Netdev struct {
	// ioctl passes a request, which the kernel overwrites with its reply.
	ioctl func(request []byte) error
}

// For returns the handle of a netdev in our network namespace.
func For(name string) Netdev {
	return Netdev{func(request []byte) error { return ioctl(name, request) }}
}

func ioctl(name string, request []byte) error {
	var ifreq struct {
		name [unix.IFNAMSIZ]byte
		data unsafe.Pointer
		_    [16]byte
	}
	if len(name) >= unix.IFNAMSIZ {
		return unix.ENODEV
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	copy(ifreq.name[:], name)
	ifreq.data = unsafe.Pointer(&request[0])
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&ifreq)))
	runtime.KeepAlive(request)
	if errno != 0 {
		return errno
	}
	return nil
}

// call sends a header of 32-bit words with room for size bytes after it, and returns the reply's header and data.
//
// For statistics and their names the kernel writes as many as there are now, whatever room we state. So the buffer
// ends at a guard page, and a count that has grown meanwhile gives EFAULT, not a damaged heap.
func (n Netdev) call(size int, header ...uint32) ([]uint32, []byte, error) {
	page, total := os.Getpagesize(), 4*len(header)+size
	usable := (total + page - 1) / page * page
	region, err := unix.Mmap(-1, 0, usable+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, nil, os.NewSyscallError("mmap", err)
	}
	defer func() { _ = unix.Munmap(region) }()
	if err := unix.Mprotect(region[usable:], unix.PROT_NONE); err != nil {
		return nil, nil, os.NewSyscallError("mprotect", err)
	}
	for i, word := range header {
		binary.NativeEndian.PutUint32(region[4*i:], word)
	}
	if err := n.ioctl(region[:total]); err != nil {
		return nil, nil, err
	}
	for i := range header {
		header[i] = binary.NativeEndian.Uint32(region[4*i:])
	}
	return header, bytes.Clone(region[4*len(header) : total]), nil
}

// drvinfo is struct ethtool_drvinfo.
type drvinfo struct {
	snapshot.DriverInfo
	statistics, eepromSize, registersSize uint32
}

// Info reads the driver's name and versions, as "ethtool -i" does.
func (n Netdev) Info() (snapshot.DriverInfo, error) {
	info, err := n.drvinfo()
	return info.DriverInfo, err
}

func (n Netdev) drvinfo() (drvinfo, error) {
	_, data, err := n.call(int(unsafe.Sizeof(unix.EthtoolDrvinfo{}))-4, unix.ETHTOOL_GDRVINFO)
	if err != nil {
		return drvinfo{}, err
	}
	text := func(i int) string { return unix.ByteSliceToString(data[i*32:][:32]) }
	sizes := data[len(data)-16:]
	return drvinfo{
		DriverInfo:    snapshot.DriverInfo{Driver: text(0), Version: text(1), Firmware: text(2), Bus: text(3)},
		statistics:    binary.NativeEndian.Uint32(sizes),
		eepromSize:    binary.NativeEndian.Uint32(sizes[8:]),
		registersSize: binary.NativeEndian.Uint32(sizes[12:]),
	}, nil
}

// Statistics reads the driver's counters, as "ethtool -S" does.
func (n Netdev) Statistics() (map[string]uint64, error) {
	const statisticsSet = 1
	info, err := n.drvinfo()
	if err != nil {
		return nil, err
	}
	count := info.statistics
	if count == 0 {
		return nil, unix.EOPNOTSUPP
	}
	named, names, err := n.call(int(count)*nameSize, unix.ETHTOOL_GSTRINGS, statisticsSet, count)
	if err != nil {
		return nil, err
	}
	counted, values, err := n.call(int(count)*8, unix.ETHTOOL_GSTATS, count)
	if err != nil {
		return nil, err
	}
	if named[2] != count || counted[1] != count {
		return nil, errors.New("the set of statistics changed while it was read")
	}
	statistics := make(map[string]uint64, count)
	for i := range int(count) {
		name := unix.ByteSliceToString(names[i*nameSize:][:nameSize])
		if _, taken := statistics[name]; taken { // some drivers repeat a name for each queue
			name = fmt.Sprintf("%s#%d", name, i)
		}
		statistics[name] = binary.NativeEndian.Uint64(values[i*8:])
	}
	return statistics, nil
}

// Pause reads it, as "ethtool -a" does.
func (n Netdev) Pause() (snapshot.Pause, error) {
	reply, _, err := n.call(0, unix.ETHTOOL_GPAUSEPARAM, 0, 0, 0)
	if err != nil {
		return snapshot.Pause{}, err
	}
	return snapshot.Pause{Autonegotiate: reply[1] != 0, RX: reply[2] != 0, TX: reply[3] != 0}, nil
}

// Registers returns the bytes of "ethtool -d raw on".
func (n Netdev) Registers() ([]byte, error) {
	info, err := n.drvinfo()
	if err != nil {
		return nil, err
	}
	return n.dump(info.registersSize, unix.ETHTOOL_GREGS, 0)
}

// EEPROM returns the bytes of "ethtool -e raw on".
func (n Netdev) EEPROM() ([]byte, error) {
	info, err := n.drvinfo()
	if err != nil {
		return nil, err
	}
	return n.dump(info.eepromSize, unix.ETHTOOL_GEEPROM, 0, 0)
}

// FirmwareDump returns the bytes of "ethtool -w data". It leaves the dump flag as it is.
func (n Netdev) FirmwareDump() ([]byte, error) {
	flag, _, err := n.call(0, unix.ETHTOOL_GET_DUMP_FLAG, 0, 0, 0)
	if err != nil {
		return nil, err
	}
	return n.dump(flag[3], unix.ETHTOOL_GET_DUMP_DATA, 0, flag[2])
}

// dump makes a request whose header ends with the length of the data.
func (n Netdev) dump(size uint32, header ...uint32) ([]byte, error) {
	switch {
	case size == 0:
		return nil, unix.EOPNOTSUPP
	case size > MaxDumpSize:
		return nil, fmt.Errorf("its size, %s, is over the limit of %s", text.Size(uint64(size)), text.Size(MaxDumpSize))
	}
	reply, data, err := n.call(int(size), append(header, size)...)
	if err != nil {
		return nil, err
	}
	return data[:min(size, reply[len(reply)-1])], nil
}
