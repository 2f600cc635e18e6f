// Package record traces this host's kernel through a private tracefs instance.
//
// # Finding a QP's settings
//
// No tracepoint and no netlink attribute has a QP's timers, so kprobe events read them from the kernel's structures.
// A kprobe event needs numeric offsets, which differ between kernels. They come from one of two places:
//
//   - BTF, if the kernel has it for ib_core. See layout.go.
//   - Otherwise a survey. Two probes copy the memory around ib_query_qp while netlink is asked about a port's QP 1.
//     The number, type, device, state and port of that QP are known, so their offsets can be searched for. The rest of
//     struct ib_qp_attr must then be one of the two layouts that kernels have had. See survey.go.
//
// If a member is missing or the memory fits no known layout, no probe is set and Recorder.ProbeError says why.
//
// The answer to a query is read when ib_query_qp returns, from its caller's stack frame. BTF does not describe stack
// frames, so QPQueries takes a small survey for that one offset on every kernel.
package record
