package lab

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"rdmascope/internal/lab/hosttool"
	"rdmascope/internal/lab/wire"
)

var qemuTool = hosttool.Tool{Program: "qemu-system-x86_64", Package: "qemu-system-x86"}

// CheckHost says what keeps this host from running a lab, before a kernel is fetched for it.
func CheckHost() error {
	if runtime.GOARCH != "amd64" {
		return errors.New("the lab runs only on x86-64: use \"rdmascope check\" on this host itself")
	}
	_, err := qemuTool.Path()
	return err
}

// kvmLooksUsable is no proof; see kvmTimeout.
func kvmLooksUsable() bool {
	cpus, _ := os.ReadFile("/proc/cpuinfo") // unreadable means no
	return unix.Access("/dev/kvm", unix.R_OK|unix.W_OK) == nil && regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpus)
}

// QEMU's inherited descriptors, in the order of ExtraFiles.
const (
	initramfsFD = 3 + iota
	consoleFD
	portFD
	firstCableFD
)

func (n node) qemuArgs(accelerator Accelerator) []string {
	// Nehalem runs what distributions build, and has none of the later features that slow emulation down.
	// Without RDRAND the first program to want random bytes waits a second for them.
	cpu := map[Accelerator]string{KVM: "host", Emulation: "Nehalem,+rdrand"}[accelerator]
	image, commandLine := n.Kernel.Image, n.commandLine()
	if accelerator == Emulation {
		image, commandLine = cmp.Or(n.Kernel.ELF, image), wire.EmulatedVariable+"=1 "+commandLine
	}
	args := []string{
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none", "-machine", n.chipset(),
		"-accel", string(accelerator), "-cpu", cpu, "-smp", strconv.Itoa(n.processors(accelerator)), "-m", strconv.Itoa(n.MemoryMiB),
		"-kernel", image, "-initrd", fmt.Sprintf("/proc/self/fd/%d", initramfsFD),
		"-append", commandLine,
		"-chardev", fmt.Sprintf("socket,id=console,fd=%d", consoleFD), "-serial", "chardev:console",
		"-chardev", fmt.Sprintf("socket,id=port,fd=%d", portFD),
		"-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=port,name=" + wire.PortName,
		"-virtfs", shareOption(wire.Share{Tag: wire.RootTag, Path: "/"}) + ",readonly=on",
	}
	for _, share := range n.setup.Writable {
		args = append(args, "-virtfs", shareOption(share))
	}
	for i, adapter := range n.setup.Adapters {
		args = append(args, "-netdev", fmt.Sprintf("socket,id=cable%d,fd=%d", i, firstCableFD+i),
			"-device", fmt.Sprintf("virtio-net-pci,netdev=cable%d,mac=%s,romfile=", i, adapter.MAC))
	}
	if n.SpareAdapter != "" {
		args = append(args, "-netdev", "hubport,id=spare,hubid=0", "-device", string(n.SpareAdapter)+",netdev=spare,romfile=")
	}
	return args
}

// chipset is q35 for a kernel that routes interrupts by ACPI. The older one's table is a program, which such a kernel
// runs again for each device, for a third of a second if emulated.
func (c Config) chipset() string {
	if c.Kernel.Config["ACPI"] == "" || c.Kernel.Config["KASAN"] != "" {
		return "pc"
	}
	return "q35"
}

// commandLine leaves out what makes an emulated boot slow. The user's arguments come last, and so win.
func (c Config) commandLine() string {
	if c.Kernel.Config["KASAN"] != "" {
		c.Append = "pci=noacpi " + c.Append // ACPI's interrupt routing alone would take minutes
	}
	return "console=ttyS0 loglevel=5 panic=-1 edd=off no_timer_check tsc=reliable mitigations=off cryptomgr.notests norandmaps rcupdate.rcu_expedited=1 " +
		"dummy.numdummies=0 log_buf_len=4M LD_LIBRARY_PATH=" + libraryDir + " " + c.Append
}

func shareOption(share wire.Share) string {
	return "local,security_model=none,multidevs=remap,mount_tag=" + share.Tag + ",path=" + strings.ReplaceAll(share.Path, ",", ",,")
}

// qemu is a running QEMU.
type qemu struct {
	cmd        *exec.Cmd
	complaints bytes.Buffer
	exited     chan struct{}
}

func startQEMU(args []string, inherited []*os.File) (*qemu, error) {
	path, err := qemuTool.Path()
	if err != nil {
		return nil, err
	}
	q := &qemu{cmd: exec.Command(path, args...), exited: make(chan struct{})}
	q.cmd.ExtraFiles = inherited
	q.cmd.Stderr = &q.complaints
	// In a group of its own it is not hit by Ctrl-C before we have had our say, and it dies with us even on SIGKILL.
	q.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the parent that Pdeathsig watches is this thread
		err := q.cmd.Start()
		if started <- err; err == nil {
			_ = q.cmd.Wait() // ProcessState has it
			close(q.exited)
		}
	}()
	return q, <-started
}

func (q *qemu) stop() {
	_ = q.cmd.Process.Kill() // it may have exited
	<-q.exited
}

// trouble is nil if QEMU, having exited, did so because of the guest.
func (q *qemu) trouble() error {
	if q.cmd.ProcessState.Success() {
		return nil
	}
	return fmt.Errorf("QEMU ended (%s): %s", q.cmd.ProcessState, hosttool.LastLines(q.complaints.String(), 10))
}

func socketPair() (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "guest"), os.NewFile(uintptr(fds[1]), "host"), nil
}
