package test

// scriptTools are shell functions for scripts in a guest. They hold no single quote, so that they fit inside sh -c '...'.
//
//	start NAME COMMAND...  leaves a program running, with its pid in $! and /tmp/NAME, and its output in /tmp/NAME.log
//	ready NAME...          waits until each has printed something
//	stop NAME...           kills them, and waits until they have gone
//	await CONDITION        waits until that holds, and fails if it never does
//	instances              lists rdmascope's trace instances
const scriptTools = `start() { n=$1; shift; : >/tmp/$n.log; "$@" >/tmp/$n.log 2>&1 </dev/null & echo $! >/tmp/$n; }
ready() { for n; do await "[ -s /tmp/$n.log ]" || return; done; }
stop() { for n; do p=$(cat /tmp/$n); kill -9 $p || :; while grep -qs "^State:.[^Z]" /proc/$p/status; do sleep 0.1; done; done; }
await() { timeout 60 sh -c "until $1; do sleep 0.1; done" >/dev/null || { echo "never true: $1"; tail /tmp/$n.log; false; } >&2; }
instances() { ls /sys/kernel/tracing/instances | grep rdmascope; }
`
