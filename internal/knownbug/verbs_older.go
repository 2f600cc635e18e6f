package knownbug

import "rdmascope/internal/driver"

// OldRXEErrorPaths keeps the checks from provoking errors and retries.
const OldRXEErrorPaths ID = "rxe-old-error-paths"

// olderVerbsBugs are those that the verbs check runs into on the series before the debug kernel's.
func olderVerbsBugs() List {
	return List{
		{
			ID: OldRXEErrorPaths, Title: "An old rxe does not survive errors and retries",
			Cause: "This stands for several bugs, which were not traced one by one. A send that finds no receive is repeated without a " +
				"pause, which locks up the processor. A refused access is never reported to the requester. Raising " +
				"`max_dest_rd_atomic` overruns an array, and an SRQ that could not be resized has lost its queue. A packet that " +
				"is too short for its headers crashes the kernel in `rxe_icrc_hdr`, and an id that is destroyed during its " +
				"disconnect waits for ever.",
			SeenOn: "5.10.223", InLatest: Fixed, FixedIn: Series{6, 1}, Driver: driver.RXE, Where: "verbs", Spared: true,
		},
		{
			ID: "rxe-current-state", Title: "rxe leaves the current state out of a query",
			Cause:  "`rxe_qp_to_attr` does not set `cur_qp_state`, which so stays RESET.",
			SeenOn: "6.1", InLatest: Fixed, FixedIn: Series{6, 12}, Driver: driver.RXE, Where: "verbs/query-current-state",
			Failure: `^the QP's cur_qp_state is RESET instead of INIT`,
		},
		{
			ID: "rxe-drain-stalls", Title: "rxe does not finish a message in SQD",
			Cause:  "A message that is under way when its QP enters SQD does not complete. The cause was not traced.",
			SeenOn: "6.1", InLatest: Fixed, FixedIn: Series{6, 12}, Driver: driver.RXE, Where: "verbs/drain-in-flight", Racy: true,
			Failure: `: SEND of 38400 bytes on RC completes$`,
		},
		{
			ID: "rxe-no-last-wqe", Title: "rxe never says that a QP has left its SRQ",
			Cause:  "Nothing raises `IB_EVENT_QP_LAST_WQE_REACHED`, which a program waits for before it destroys a QP that has an SRQ.",
			SeenOn: "6.1", InLatest: Fixed, FixedIn: Series{6, 5}, Driver: driver.RXE, Where: "verbs/last-wqe",
			AlsoIn:  []string{"uverbs/event-descriptors", "uverbs/closing-order"},
			Failure: `raises the event QP_LAST_WQE_REACHED$|: a QP with an SRQ raises an event in the error state`,
		},
		{
			ID: "rxe-long-datagram", Title: "A datagram that is too long stops an rxe QP",
			Cause: "The responder does not compare a datagram with its receive before it copies. It takes the failed copy for a " +
				"malformed request, so any sender can move the QP to the error state.",
			SeenOn: "6.1", InLatest: Fixed, FixedIn: Series{6, 10}, Driver: driver.RXE, Where: "verbs/short-datagram-buffer",
			Failure: `the receive for SEND of 100 bytes is LOC_QP_OP_ERR instead of SUCCESS`,
		},
		{
			ID: "rxe-max-message", Title: "rxe reports a largest message that it does not keep to",
			Cause:  "The port's `max_msg_sz` is 8 MiB, but requests of up to 2 GiB are carried out.",
			SeenOn: "6.1", InLatest: Fixed, FixedIn: Series{6, 12}, Driver: driver.RXE, Where: "verbs/longest-message",
			Failure: `^the read completed with REM_ACCESS_ERR instead of REM_INV_REQ_ERR`,
		},
	}
}
