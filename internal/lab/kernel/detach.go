package kernel

const rxeVerbs = "drivers/infiniband/sw/rxe/rxe_verbs.c"

// detachEdits give rxe the parameter "detach". A device that is added while it is set lets go of open contexts when it is
// removed, as hardware drivers do. The core does all the work: the driver only has to offer the operation.
var detachEdits = []Edit{
	{File: rxeVerbs, Before: "struct ib_device_ops rxe_dev_ops", Code: `#include <linux/moduleparam.h>
static bool rxe_detaches;
module_param_named(detach, rxe_detaches, bool, 0644);
static void rxe_detach_context(struct ib_ucontext *context) {}`},
	{File: rxeVerbs, Function: "rxe_register_device", Before: "ib_set_device_ops(", Code: `	if (rxe_detaches)
		rxe->ib_dev.ops.disassociate_ucontext = rxe_detach_context;`},
}
