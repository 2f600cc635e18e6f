package kernel

import (
	"bytes"
	"os"
	"path/filepath"
)

const rxeVerbs, rxeMmap = "drivers/infiniband/sw/rxe/rxe_verbs.c", "drivers/infiniband/sw/rxe/rxe_mmap.c"

// detachEdits give rxe the parameter "detach". A device that is added while it is set lets go of open contexts when it is
// removed, as hardware drivers do. The core does nearly all the work, once the driver offers the operation.
var detachEdits = []Edit{
	{File: rxeVerbs, Before: "struct ib_device_ops rxe_dev_ops", Code: `#include <linux/moduleparam.h>
static bool rxe_detaches;
module_param_named(detach, rxe_detaches, bool, 0644);
static void rxe_detach_context(struct ib_ucontext *context) {}`},
	{File: rxeVerbs, Function: "rxe_register_device", Before: "ib_set_device_ops(", Code: `	if (rxe_detaches)
		rxe->ib_dev.ops.disassociate_ucontext = rxe_detach_context;`},
	// A queue that is still mapped now outlives its context and device, so its release must touch neither.
	{File: rxeMmap, Function: "rxe_mmap_release", Before: "ip->context->device", Code: `	if (list_empty(&ip->pending_mmaps)) {
		vfree(ip->obj);
		kfree(ip);
		return;
	}`},
}

// detachesByItself reports whether the rxe of a tree has the operation already, so that detachEdits do not apply.
func detachesByItself(tree string) bool {
	source, _ := os.ReadFile(filepath.Join(tree, rxeVerbs)) // the edit reports that it is missing
	return bytes.Contains(source, []byte(".disassociate_ucontext"))
}
