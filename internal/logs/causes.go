package logs

import (
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"rdmascope/internal/finding"
	"rdmascope/internal/ib"
	"rdmascope/internal/message"
)

// causeTable holds the causes of the codes with numbers, the most often reported first.
func causeTable(family Family) map[int][]finding.ID {
	switch family {
	case Completion:
		return map[int][]finding.ID{
			1:  {finding.SettingsDiffer, finding.BadBuffer},
			2:  {finding.InvalidRequest, finding.AdapterFailed},
			4:  {finding.BadBuffer, finding.GPUDirectBlocked},
			5:  {finding.ConnectionClosed},
			6:  {finding.BadBuffer},
			7:  {finding.HalfOpen, finding.AdapterFailed},
			8:  {finding.BadBuffer},
			9:  {finding.SettingsDiffer, finding.MTUDiffers},
			10: {finding.BadRemoteBuffer, finding.GPUDirectBlocked},
			11: {finding.PeerFailed, finding.GPUDirectBlocked},
			12: {finding.PeerGone, finding.GIDWrong, finding.NoAddress, finding.MTUDiffers, finding.LinkFlapping, finding.LinkLossy, finding.TimeoutShort},
			13: {finding.ReceiverNotReady},
			16: {finding.PeerFailed},
			19: {finding.AdapterFailed},
			20: {finding.NoAnswer, finding.LinkFlapping},
			21: {finding.AdapterFailed},
		}
	case Reject:
		return map[int][]finding.ID{
			1:  {finding.PeerExhausted},
			3:  {finding.PeerExhausted},
			4:  {finding.NotAccepting, finding.PeerGone},
			6:  {finding.HalfOpen},
			7:  {finding.HalfOpen},
			8:  {finding.NoListener},
			10: {finding.HalfOpen},
			12: {finding.GIDWrong},
			26: {finding.MTUDiffers},
			27: {finding.SettingsDiffer},
			28: {finding.Refused, finding.PeerExhausted},
			30: {finding.HalfOpen},
		}
	case CMEvent:
		return map[int][]finding.ID{
			int(ib.EventAddrError):      {finding.NoAddress, finding.AddressNotRDMA, finding.PortDown, finding.PortNoManager},
			int(ib.EventRouteError):     {finding.PortDown, finding.PortNoManager, finding.GIDWrong},
			int(ib.EventConnectError):   {finding.GIDWrong, finding.ObjectsExhausted, finding.PeerGone},
			int(ib.EventUnreachable):    {finding.NoAnswer, finding.NoAddress, finding.GIDWrong, finding.NotAccepting},
			int(ib.EventRejected):       {finding.NoListener, finding.Refused},
			int(ib.EventDeviceRemoval):  {finding.AdapterFailed},
			int(ib.EventMulticastError): {finding.PortDown, finding.PortNoManager},
			int(ib.EventAddrChange):     {finding.GIDMoved},
		}
	case AsyncEvent:
		return map[int][]finding.ID{
			0:                {finding.InvalidRequest, finding.AdapterFailed},
			1:                {finding.AdapterFailed, finding.InvalidRequest},
			2:                {finding.SettingsDiffer},
			3:                {finding.BadBuffer, finding.GPUDirectBlocked},
			7:                {finding.LinkFlapping},
			asyncDeviceFatal: {finding.AdapterFailed},
			asyncPortError:   {finding.LinkFlapping},
			14:               {finding.AdapterFailed},
			asyncGIDChange:   {finding.GIDMoved},
			19:               {finding.AdapterFailed},
		}
	}
	return nil
}

func causesOf(c Code) []finding.ID {
	switch {
	case c.Family == FailedCall:
		return callCauses(c.Subject, syscall.Errno(c.Number))
	case c.Subject == string(message.NoDevice):
		return []finding.ID{finding.RDMAUnavailable, finding.PortDown, finding.PortNoManager}
	}
	causes := causeTable(c.Family)[c.Number]
	if causes == nil && c.Family == Reject {
		return []finding.ID{finding.Refused}
	}
	return causes
}

func callCauses(function string, errno syscall.Errno) []finding.ID {
	is := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(function, part) })
	}
	switch {
	case errno == syscall.EIO:
		return []finding.ID{finding.AdapterFailed}
	case errno == syscall.EADDRINUSE:
		return []finding.ID{finding.PortInUse}
	case is("_reg_") && (errno == syscall.EFAULT || errno == syscall.EINVAL):
		return []finding.ID{finding.GPUDirectBlocked, finding.BadBuffer}
	case is("_reg_"):
		return []finding.ID{finding.MemlockLow, finding.ObjectsExhausted, finding.GPUDirectBlocked}
	case is("modify_qp", "create_ah") && (errno == syscall.ETIMEDOUT || errno == syscall.ENETUNREACH || errno == syscall.EHOSTUNREACH):
		return []finding.ID{finding.NoAddress, finding.GIDWrong, finding.LinkFlapping}
	case is("modify_qp", "create_ah", "query_gid"):
		return []finding.ID{finding.GIDWrong, finding.NoAddress, finding.PortDown, finding.PortNoManager, finding.InvalidRequest}
	case is("open_device", "device_list", "event_channel", "create_id"):
		return []finding.ID{finding.RDMAUnavailable}
	case is("create_", "alloc_") && errno == syscall.EINVAL:
		return []finding.ID{finding.InvalidRequest}
	case is("create_", "alloc_"):
		return []finding.ID{finding.MemlockLow, finding.ObjectsExhausted}
	case is("resolve_", "bind_addr"):
		return []finding.ID{finding.AddressNotRDMA, finding.NoAddress, finding.PortDown, finding.PortNoManager}
	case is("connect") && (errno == syscall.ECONNRESET || errno == syscall.ECONNREFUSED):
		return []finding.ID{finding.NoListener, finding.Refused}
	case is("connect"):
		return []finding.ID{finding.NoAnswer, finding.NoAddress, finding.GIDWrong}
	}
	return []finding.ID{finding.InvalidRequest, finding.AdapterFailed}
}

// Causes lists what can lead to a code, the likeliest first. It is empty for a code that reports no trouble.
func (c Code) Causes() []*finding.Finding { return weigh(c, "", nil) }

// weigh puts the causes with evidence first. It drops none, since a log seldom proves one.
// The one command of each fix tells that cause from the others.
func weigh(code Code, peer string, evidence map[finding.ID][]string) (causes []*finding.Finding) {
	for _, id := range causesOf(code) {
		cause := finding.New(id, finding.Error, id.Meaning())
		cause.Suspected, cause.Evidence = true, slices.Sorted(slices.Values(evidence[id]))
		cause.Fix.Commands = []string{withPeer(id.Entry().Confirm, peer)}
		causes = append(causes, cause)
	}
	slices.SortStableFunc(causes, func(a, b *finding.Finding) int { return min(1, len(b.Evidence)) - min(1, len(a.Evidence)) })
	return causes
}

// withPeer fills in a command's ADDR, if the log gave the peer's address.
func withPeer(command, peer string) string {
	addr, err := netip.ParseAddr(peer)
	if start, ok := strings.CutSuffix(command, "ADDR"); ok && err == nil {
		return start + addr.WithZone("").String()
	}
	return command
}
