package kmsg

import (
	"slices"
	"strings"
)

// How the kernel's own bug reports begin. Lockdep's begin with WARNING, and KASAN's with BUG.
var troublePrefixes = []string{
	"WARNING:", "BUG:", "BUG ", "kernel BUG at", "Oops", "Internal error:", "Unable to handle kernel", "general protection fault",
	"invalid opcode:", "divide error:", "Kernel panic", "UBSAN:", "watchdog: BUG:", "rcu: INFO:", "INFO: rcu_", "INFO: possible ",
	"INFO: trying to register non-static key", "INFO: inconsistent lock state", "refcount_t:", "list_add corruption",
	"list_del corruption", "list_add double add", "ODEBUG:", "unregister_netdevice: waiting for", "cm_destroy_id_wait_timeout:",
}

// IsTrouble reports whether the record is the headline of a kernel's report of a bug in itself.
func (r Record) IsTrouble() bool {
	text := strings.TrimSpace(r.Text)
	if strings.HasPrefix(text, "INFO: task ") {
		return strings.Contains(text, "for more than")
	}
	return slices.ContainsFunc(troublePrefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
