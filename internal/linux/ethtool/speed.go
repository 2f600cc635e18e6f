package ethtool

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// Speeds reads struct ethtool_link_settings. The kernel names the link modes, so new ones need no table here.
func (n Netdev) Speeds() (snapshot.Speeds, error) {
	const (
		linkModeSet = 9 // ETH_SS_LINK_MODES
		// The header's last byte counts the words of a mask. Reserved bytes follow, then the three masks.
		reserved, masks = 32, 3
	)
	settings := func(words int8) (reply []uint32, data []byte, err error) {
		return n.call(reserved+masks*4*int(words), unix.ETHTOOL_GLINKSETTINGS, 0, 0, binary.NativeEndian.Uint32([]byte{3: byte(words)}))
	}
	// Asked with the wrong count, the kernel answers with the right one, negated.
	reply, _, err := settings(0)
	if err != nil {
		return snapshot.Speeds{}, err
	}
	words := -int8(binary.NativeEndian.AppendUint32(nil, reply[3])[3])
	if words <= 0 {
		return snapshot.Speeds{}, unix.EOPNOTSUPP
	}
	reply, data, err := settings(words)
	if err != nil {
		return snapshot.Speeds{}, err
	}
	modes := 32 * int(words)
	_, names, err := n.call(modes*nameSize, unix.ETHTOOL_GSTRINGS, linkModeSet, 0)
	if err != nil {
		return snapshot.Speeds{}, err
	}
	fastest := func(mask int) (top opt.Value[uint32]) {
		for mode := range modes {
			word := binary.NativeEndian.Uint32(data[reserved+(mask*modes+mode)/32*4:])
			digits, _, _ := strings.Cut(unix.ByteSliceToString(names[mode*nameSize:][:nameSize]), "base")
			if speed, err := strconv.ParseUint(digits, 10, 32); err == nil && word&(1<<(mode%32)) != 0 {
				top = opt.Of(max(top.V, uint32(speed)))
			}
		}
		return top
	}
	speeds := snapshot.Speeds{Supported: fastest(0), Advertised: fastest(1), Peer: fastest(2)}
	if current := reply[1]; current != 0 && current != math.MaxUint32 { // drivers give either for a link that is down
		speeds.Current = opt.Of(current)
	}
	return speeds, nil
}
