package verbs

import "unsafe"

// portAttr is the start of struct ibv_port_attr, and room for the rest.
type portAttr struct {
	_, _      uint32
	activeMTU uint32
	_         [116]byte
}

// ActiveMTU asks for the largest path MTU that a port allows now, in bytes.
func (c *Context) ActiveMTU(port uint8) (uint32, error) {
	var attr portAttr
	if err := libibverbs.call("ibv_query_port", at(c), uintptr(port), uintptr(unsafe.Pointer(&attr))); err != nil {
		return 0, err
	}
	return 128 << attr.activeMTU, nil // IBV_MTU_256 is 1
}
