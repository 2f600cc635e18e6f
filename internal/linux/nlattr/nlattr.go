// Package nlattr holds what the decoders of netlink attributes share.
package nlattr

import "github.com/mdlayher/netlink"

// EachNested visits the attributes inside d's current one. An error shows in d.Err.
func EachNested(d *netlink.AttributeDecoder, visit func(*netlink.AttributeDecoder)) {
	d.Nested(func(inner *netlink.AttributeDecoder) error {
		for inner.Next() {
			visit(inner)
		}
		return nil
	})
}
