package kernel

import (
	"context"
	"embed"
	"reflect"

	"rdmascope/internal/driver"
)

const (
	// InfiniBandLinkType is the type that "rdma link add" takes for a device with an InfiniBand port.
	InfiniBandLinkType = driver.RXEInfiniBand
	// InfiniBandOption is set in the Config of a kernel that has that type.
	InfiniBandOption = "RDMA_RXE_IB"

	infinibandConfig = "CONFIG_" + InfiniBandOption + "=y\nCONFIG_INFINIBAND_IPOIB=y\nCONFIG_INFINIBAND_IPOIB_CM=y\n"
	// infinibandFolder lies beside rxe's, so that the port counts for nothing in rxe's coverage.
	infinibandFolder = "drivers/infiniband/sw/rxe_ib/"
)

//go:embed infiniband
var infinibandSources embed.FS

// WithInfiniBand returns the kernel that --kernel names if it has the InfiniBand port, and else builds it again with the port.
// An empty spec is the debug kernel.
func (s Store) WithInfiniBand(ctx context.Context, spec string) (Kernel, error) {
	if exists(spec) && !IsSourceTree(spec) {
		if built, err := s.resolve(ctx, spec, nil); err != nil || built.Config[InfiniBandOption] != "" {
			return built, err
		}
	}
	recipe, err := s.RecipeFor(spec)
	if err != nil {
		return Kernel{}, err
	}
	if reflect.ValueOf(recipe).IsZero() {
		return s.Imitating(ctx) // one build serves both
	}
	recipe.InfiniBand = true
	return s.Build(ctx, recipe)
}

func infinibandFiles() (files []addedFile) {
	entries, _ := infinibandSources.ReadDir("infiniband") // embedded files cannot fail
	for _, entry := range entries {
		content, _ := infinibandSources.ReadFile("infiniband/" + entry.Name())
		files = append(files, addedFile{infinibandFolder + entry.Name(), content})
	}
	return files
}

// infinibandHooks call the port from rxe. Most go at the top of a function, and so depend only on its name and parameters.
func infinibandHooks() []Edit {
	const rxe = "drivers/infiniband/sw/rxe/"
	const setNetdev = "ib_device_set_netdev(&rxe->ib_dev, ndev, 1)"
	divert := func(file, function, condition, result string) Edit {
		return Edit{File: rxe + file, Function: function, Code: "\tif (" + condition + ")\n\t\treturn " + result + ";"}
	}
	// Placed here, the port keeps rxe's limit on the packets that a QP has in flight.
	send := divert("rxe_net.c", "rxe_send", "rxe_is_ib(pkt->rxe)", "rxe_ib_send(pkt->rxe, skb)")
	send.Before = "if (skb->protocol =="
	return []Edit{
		{File: "drivers/infiniband/sw/Makefile", Code: "obj-$(CONFIG_" + InfiniBandOption + ") += rxe_ib/"},
		{File: rxe + "Kconfig", Code: `source "` + infinibandFolder + `Kconfig"`},
		{File: rxe + "rxe.h", Replace: `#include "rxe_loc.h"`, Code: "#include \"rxe_loc.h\"\n#include \"../rxe_ib/hooks.h\""},
		{File: rxeVerbs, Function: "rxe_register_device", Replace: setNetdev, Code: "rxe_is_ib(rxe) ? rxe_ib_attach(rxe) : " + setNetdev},

		// QP 0 differs from QP 1 only in its number.
		divert("rxe_loc.h", "qp_type", "qp->ibqp.qp_type == IB_QPT_SMI", "IB_QPT_GSI"),
		{File: rxe + "rxe_loc.h", Replace: ".mask[qp->ibqp.qp_type]", Code: ".mask[qp_type(qp)]"},

		divert("rxe_av.c", "chk_attr", "attr->type == RDMA_AH_ATTR_TYPE_IB", "0"),
		divert("rxe_av.c", "rxe_init_av", "attr->type == RDMA_AH_ATTR_TYPE_IB", "rxe_ib_av_from_attr(attr, av)"),
		divert("rxe_av.c", "rxe_av_to_attr", "av->network_type == RXE_NETWORK_TYPE_IB", "rxe_ib_av_to_attr(av, attr)"),

		divert("rxe_net.c", "rxe_init_packet", "rxe_is_ib(rxe)", "rxe_ib_alloc_packet(rxe, paylen, pkt)"),
		divert("rxe_net.c", "rxe_prepare", "rxe_is_ib(pkt->rxe)", "rxe_ib_add_routing(av, pkt, skb)"),
		send,
		divert("rxe_recv.c", "check_keys", "rxe_is_ib(rxe)", "rxe_ib_admit(pkt, qp)"),
		{File: rxe + "rxe_resp.c", Function: "do_complete", Before: "rxe_cq_post(", Code: "\tif (rxe_is_ib(rxe))\n\t\trxe_ib_complete(qp, pkt, &cqe);"},

		// pool.h says why.
		{File: rxe + "rxe_pool.c", Replace: `#include "rxe.h"`, Code: "#include \"rxe.h\"\n#include \"../rxe_ib/pool.h\""},
		{File: rxe + "rxe_pool.c", Replace: "XA_FLAGS_ALLOC", Code: "XA_FLAGS_ALLOC | XA_FLAGS_LOCK_IRQ"},
		{File: rxe + "rxe_pool.c", Replace: "xa_alloc_cyclic(", Code: "rxe_ib_pool_add("},
		{File: rxe + "rxe_pool.c", Replace: "xa_store(", Code: "rxe_ib_pool_set("},
		{File: rxe + "rxe_pool.c", Replace: "xa_erase(", Code: "rxe_ib_pool_remove("},

		// The port has no CRCs, and no Ethernet addresses for multicast.
		divert("rxe_icrc.c", "rxe_icrc_generate", "rxe_is_ib(pkt->rxe)", ""),
		divert("rxe_icrc.c", "rxe_icrc_check", "rxe_is_ib(pkt->rxe)", "0"),
		divert("rxe_mcast.c", "rxe_mcast_add", "rxe_is_ib(rxe)", "0"),
		divert("rxe_mcast.c", "rxe_mcast_del", "rxe_is_ib(rxe)", "0"),
	}
}
