package second

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/child"
	"rdmascope/internal/lab/hosttool"
	"rdmascope/internal/lab/wire"
	"rdmascope/internal/linux/pseudofs"
)

const (
	// exportDir outlasts a server, as the shared storage of a real pair does.
	exportDir = wire.StateDir + "/export"
	stateDir  = "/var/lib/nfs"
	nfsdDir   = "/proc/fs/nfsd"

	trackerTries = 20
)

var (
	exportfs = hosttool.Tool{Program: "exportfs", Package: "nfs-kernel-server"}
	nfsdcld  = hosttool.Tool{Program: "nfsdcld", Package: "nfs-kernel-server"}
	mountd   = hosttool.Tool{Program: "rpc.mountd", Package: "nfs-kernel-server"}
)

func tellNFSD(file, text string) error { return os.WriteFile(nfsdDir+"/"+file, []byte(text+"\n"), 0) }

func (h *helper) serveNFS(ctx context.Context) error {
	daemon, err := mountd.Path()
	if err != nil {
		return MissingError(err.Error())
	}
	if err := export(ctx); err != nil {
		return err
	}
	// Version 4 needs mountd only to answer the kernel, so it opens no port.
	if h.mountd, err = child.Start(exec.Command(daemon, "--foreground", "--no-nfs-version", "3", "--no-tcp", "--no-udp"), child.Options{}); err != nil {
		return err
	}
	err = startNFSD()
	// Newer kernels keep no record of clients without nfsdcld. They wait only a second for it, which a guest on a busy
	// host can miss.
	for tries := 0; errors.Is(err, errNoClientTracking) && tries < trackerTries && ctx.Err() == nil; tries++ {
		if err := errors.Join(stopNFS(), h.startClientTracker()); err != nil {
			return err
		}
		err = startNFSD()
	}
	return err
}

var errNoClientTracking = errors.New("the NFS server cannot end its grace period, as nfsdcld does not answer it")

func startNFSD() error {
	// Versions 2 and 3 need lockd, which fails without an rpcbind.
	if err := tellNFSD("versions", "-2 -3"); err != nil {
		return err
	}
	if err := tellNFSD("portlist", fmt.Sprint("rdma ", NFSPort)); errors.Is(err, unix.EPROTONOSUPPORT) {
		return MissingError("this kernel has no NFS/RDMA: it needs CONFIG_SUNRPC_XPRT_RDMA")
	} else if err != nil {
		return err
	}
	if err := tellNFSD("threads", "4"); err != nil {
		return err
	}
	// The grace period would add its 90 s to every outage, and says nothing about RDMA. EBUSY means that it is over
	// already, or that the kernel keeps no record of clients.
	err := tellNFSD("v4_end_grace", "Y")
	switch {
	case !errors.Is(err, unix.EBUSY):
		return err
	case pseudofs.At(nfsdDir).TextOrEmpty("v4_end_grace") == "Y":
		return nil
	}
	return errNoClientTracking
}

// startClientTracker starts nfsdcld unless it is running. Like the export, it outlasts a server.
func (h *helper) startClientTracker() error {
	if h.tracker != nil {
		return nil
	}
	daemon, err := nfsdcld.Path()
	if err != nil {
		return MissingError(err.Error())
	}
	const pipes = stateDir + "/rpc_pipefs"
	if err := os.Mkdir(pipes, 0o755); err != nil {
		return err
	}
	if err := unix.Mount("rpc_pipefs", pipes, "rpc_pipefs", 0, ""); err != nil {
		return fmt.Errorf("mount %s: %w", pipes, err)
	}
	h.tracker, err = child.Start(exec.Command(daemon, "--foreground", "--pipefsdir", pipes, "--storagedir", stateDir+"/nfsdcld"), child.Options{})
	return err
}

func (h *helper) stopClientTracker() error {
	if h.tracker == nil {
		return nil
	}
	tracker := h.tracker
	h.tracker = nil
	return tracker.Kill()
}

func export(ctx context.Context) error {
	if pseudofs.At(exportDir).Has(".") {
		return nil
	}
	if !pseudofs.At(nfsdDir).Has("threads") {
		if _, err := (hosttool.Tool{Program: "modprobe"}).Output(ctx, "", "nfsd"); err != nil && !pseudofs.At(nfsdDir).Has(".") {
			return MissingError("this kernel has no NFS server: it needs CONFIG_NFSD and CONFIG_NFSD_V4")
		}
		if err := unix.Mount("nfsd", nfsdDir, "nfsd", 0, ""); err != nil {
			return fmt.Errorf("mount %s: %w", nfsdDir, err)
		}
	}
	if err := os.Mkdir(exportDir, 0o755); err != nil {
		return err
	}
	for _, dir := range []string{exportDir, stateDir} {
		if err := unix.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
			return fmt.Errorf("mount %s: %w", dir, err)
		}
	}
	if err := os.WriteFile(stateDir+"/etab", nil, 0o644); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := exportfs.Output(ctx, "", "-i", "-o", "rw,sync,fsid=0,insecure,no_root_squash,no_subtree_check", "*:"+exportDir)
	return err
}

func stopNFS() error {
	if threads, _ := pseudofs.At(nfsdDir).Uint("threads"); threads == 0 {
		return nil
	}
	return tellNFSD("threads", "0")
}

func unexport() error {
	if !pseudofs.At(exportDir).Has(".") {
		return nil
	}
	// Either may not have been mounted yet.
	_ = unix.Unmount(stateDir, unix.MNT_DETACH)
	_ = unix.Unmount(exportDir, unix.MNT_DETACH)
	return os.Remove(exportDir)
}
