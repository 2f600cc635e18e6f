// Package faults is the check that the kernel survives the failure of each allocation that a connection makes.
//
// There are three ways to choose the allocation that fails:
//
//   - On the client's and the server's own threads, fail-nth fails the n-th. The sweep counts n up, step by step of the
//     connection, until a connection ends before its fault is due.
//   - Any kernel thread may run a worker, so fail-nth cannot reach one. failslab's stack filter picks the worker's
//     function, and its "space" setting lets so many bytes be allocated before one allocation fails.
//   - A user's workload cannot be steered, so its allocations fail at random.
//
// A sweep that reaches its limit, or whose passes never agree, may have missed allocations. It is reported as
// incomplete, which makes the check a skip: nothing failed, but the claim was not proved.
package faults
