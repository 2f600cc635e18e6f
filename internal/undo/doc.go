// Package undo keeps a journal of the changes made to the host, so that they are reversed even after SIGKILL.
//
// A run owns one file of JSON lines. It records an [Action] before each change, and strikes it out once the change is
// reversed. [Journal.Close] reverses the rest. It may be called while other goroutines are stuck in the kernel.
//
// # Who may replay a journal
//
// A journal can hold a user's script or a device's re-creation, so only "cleanup" and the checks call [Recover].
// A command that only looks at the host calls [RecoverTracing], which removes trace instances and probes, and leaves
// everything else in the journal.
//
// # When a run is over
//
// A run holds an flock on its file, so an unlocked file belongs to a run that is over. A locked one may too: the kernel
// keeps a process's files open while one of its threads is in uninterruptible sleep, even after SIGKILL, and a child
// that is stuck before its exec holds them as well. The first line therefore names the run's process, and the run is
// over if that process is gone or exiting. Since the flock cannot be had then, those who replay a journal keep each
// other out with a second, independent lock (F_OFD_SETLK).
package undo
