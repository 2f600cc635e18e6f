// Package devlink reads firmware versions and health reporters. The protocol is that of net/devlink/.
package devlink

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/mdlayher/genetlink"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"rdmascope/internal/linux/nlattr"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// Conn is a connection to the kernel.
type Conn struct {
	conn   *genetlink.Conn
	family genetlink.Family
}

// Dial connects. The error is errors.ErrUnsupported if the kernel has no devlink.
func Dial() (*Conn, error) {
	conn, err := genetlink.Dial(nil)
	if err != nil {
		return nil, err
	}
	family, err := conn.GetFamily(unix.DEVLINK_GENL_NAME)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("this kernel has no devlink: %w", errors.ErrUnsupported)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &Conn{conn, family}, nil
}

// Close releases the socket.
func (c *Conn) Close() error { return c.conn.Close() }

func encodeHandle(h snapshot.DevlinkHandle) *netlink.AttributeEncoder {
	e := netlink.NewAttributeEncoder()
	e.String(unix.DEVLINK_ATTR_BUS_NAME, h.Bus)
	e.String(unix.DEVLINK_ATTR_DEV_NAME, h.Device)
	return e
}

// execute calls visit for each attribute of each reply, and done after each reply.
func (c *Conn) execute(command uint8, flags netlink.HeaderFlags, request *netlink.AttributeEncoder, visit func(*netlink.AttributeDecoder), done func()) error {
	data, err := request.Encode()
	if err != nil {
		return err
	}
	message := genetlink.Message{Header: genetlink.Header{Command: command, Version: c.family.Version}, Data: data}
	replies, err := c.conn.Execute(message, c.family.ID, netlink.Request|flags)
	if err != nil {
		return err
	}
	for _, reply := range replies {
		d, err := netlink.NewAttributeDecoder(reply.Data)
		if err != nil {
			return err
		}
		for d.Next() {
			visit(d)
		}
		if err := d.Err(); err != nil {
			return err
		}
		done()
	}
	return nil
}

// Info reads an instance's versions. The error is ENODEV if there is no such instance.
func (c *Conn) Info(h snapshot.DevlinkHandle) (snapshot.DevlinkInfo, error) {
	info := snapshot.DevlinkInfo{Versions: map[string]string{}}
	prefixes := map[uint16]string{
		unix.DEVLINK_ATTR_INFO_VERSION_FIXED:   "fixed.",
		unix.DEVLINK_ATTR_INFO_VERSION_RUNNING: "running.",
		unix.DEVLINK_ATTR_INFO_VERSION_STORED:  "stored.",
	}
	err := c.execute(unix.DEVLINK_CMD_INFO_GET, 0, encodeHandle(h), func(d *netlink.AttributeDecoder) {
		if d.Type() == unix.DEVLINK_ATTR_INFO_DRIVER_NAME {
			info.Driver = d.String()
		} else if prefix, ok := prefixes[d.Type()]; ok {
			fields := map[uint16]string{}
			nlattr.EachNested(d, func(d *netlink.AttributeDecoder) { fields[d.Type()] = d.String() })
			info.Versions[prefix+fields[unix.DEVLINK_ATTR_INFO_VERSION_NAME]] = fields[unix.DEVLINK_ATTR_INFO_VERSION_VALUE]
		}
	}, func() {})
	return info, err
}

// Reporters lists an instance's health reporters, from the kernel's own records.
func (c *Conn) Reporters(h snapshot.DevlinkHandle) ([]snapshot.HealthReporter, error) {
	var reporters []snapshot.HealthReporter
	var reporter snapshot.HealthReporter
	var owner snapshot.DevlinkHandle
	err := c.execute(unix.DEVLINK_CMD_HEALTH_REPORTER_GET, netlink.Dump, encodeHandle(h), func(d *netlink.AttributeDecoder) {
		switch d.Type() {
		case unix.DEVLINK_ATTR_BUS_NAME:
			owner.Bus = d.String()
		case unix.DEVLINK_ATTR_DEV_NAME:
			owner.Device = d.String()
		case unix.DEVLINK_ATTR_PORT_INDEX:
			reporter.Port = opt.Of(d.Uint32())
		case unix.DEVLINK_ATTR_HEALTH_REPORTER:
			nlattr.EachNested(d, func(d *netlink.AttributeDecoder) { decodeReporter(&reporter, d) })
		}
	}, func() {
		if owner == h { // older kernels list every instance's
			reporters = append(reporters, reporter)
		}
		reporter = snapshot.HealthReporter{}
	})
	return reporters, err
}

func decodeReporter(r *snapshot.HealthReporter, d *netlink.AttributeDecoder) {
	switch d.Type() {
	case unix.DEVLINK_ATTR_HEALTH_REPORTER_NAME:
		r.Name = d.String()
	case unix.DEVLINK_ATTR_HEALTH_REPORTER_STATE:
		r.Healthy = d.Uint8() == 0
	case unix.DEVLINK_ATTR_HEALTH_REPORTER_ERR_COUNT:
		r.Errors = d.Uint64()
	case unix.DEVLINK_ATTR_HEALTH_REPORTER_RECOVER_COUNT:
		r.Recoveries = d.Uint64()
	case unix.DEVLINK_ATTR_HEALTH_REPORTER_DUMP_TS:
		r.HasDump = true
	case unix.DEVLINK_ATTR_HEALTH_REPORTER_DUMP_TS_NS:
		r.DumpTime = time.Unix(0, int64(d.Uint64())).UTC()
	}
}

// Dump returns a reporter's stored dump as text. Asking for a dump that does not exist makes the driver take one, which
// then blocks the dump of the next real fault; so without one this asks nothing, and the error is fs.ErrNotExist.
func (c *Conn) Dump(h snapshot.DevlinkHandle, r snapshot.HealthReporter) ([]byte, error) {
	if !r.HasDump {
		return nil, fs.ErrNotExist
	}
	request := encodeHandle(h)
	request.String(unix.DEVLINK_ATTR_HEALTH_REPORTER_NAME, r.Name)
	if port, ok := r.Port.Get(); ok {
		request.Uint32(unix.DEVLINK_ATTR_PORT_INDEX, port)
	}
	var text messageText
	err := c.execute(unix.DEVLINK_CMD_HEALTH_REPORTER_DUMP_GET, netlink.Dump, request, func(d *netlink.AttributeDecoder) {
		if d.Type() == unix.DEVLINK_ATTR_FMSG {
			nlattr.EachNested(d, text.add)
		}
	}, func() {})
	return append(text.out, '\n'), err
}
