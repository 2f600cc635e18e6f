// SPDX-License-Identifier: GPL-2.0
/*
 * Gives each imitated device a PCI function, on a bus that exists only in software.
 *
 * "rdma link add mlx5_0 type mlx5 netdev lab0" plugs a function in. A PCI driver with the real one's name binds to it
 * and adds the rxe device, so the device is recognised, unbound and bound again just as an adapter is. Until the first
 * such command there is no bus and no driver.
 */

#include <linux/unaligned.h>

#define IMITATE_DOMAIN	1
#define IMITATE_SLOTS	32

static const struct imitation *const imitations[] = {
	&mlx5_imitation, &efa_imitation, &irdma_imitation, &bnxt_re_imitation,
};

static struct imitate_driver {
	struct rdma_link_ops link;
	struct pci_driver pci;
	struct pci_device_id ids[2];
} imitate_drivers[ARRAY_SIZE(imitations)];

static struct imitate_slot {
	/* NULL if nothing is plugged in. */
	const struct imitation *model;
	char name[IB_DEVICE_NAME_MAX];
	int ifindex;
	/* Set while a task adds the slot's device, which is how imitate_prepare finds the slot. */
	struct task_struct *prober;
	struct pci_dev *function;
	int probe_error;
} imitate_slots[IMITATE_SLOTS];

/* The PCI rescan lock guards this, and the plugging in of functions. */
static struct pci_bus *imitate_bus;

/* A function has a header with its IDs, and neither registers nor interrupts. */
static int imitate_config_read(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 *value)
{
	const struct imitation *model = imitate_slots[PCI_SLOT(devfn)].model;
	u8 header[PCI_STD_HEADER_SIZEOF] = {};

	if (!model || PCI_FUNC(devfn)) {
		PCI_SET_ERROR_RESPONSE(value);
		return PCIBIOS_DEVICE_NOT_FOUND;
	}
	put_unaligned_le16(model->vendor, header + PCI_VENDOR_ID);
	put_unaligned_le16(model->device, header + PCI_DEVICE_ID);
	put_unaligned_le16(PCI_CLASS_NETWORK_ETHERNET, header + PCI_CLASS_DEVICE);
	*value = 0;
	if (where + size <= sizeof(header))
		memcpy(value, header + where, size);
	return PCIBIOS_SUCCESSFUL;
}

static int imitate_config_write(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 value)
{
	return PCIBIOS_SUCCESSFUL;
}

static bool imitate_no_guid;
module_param(imitate_no_guid, bool, 0644);
MODULE_PARM_DESC(imitate_no_guid, "An imitated adapter that is bound from now on has a node GUID of zero, like a new virtual function");

/* Called for every rxe device before it is registered. An operation that is set here wins over rxe's. */
static void imitate_prepare(struct rxe_dev *rxe)
{
	struct ib_device *dev = &rxe->ib_dev;

	for (struct imitate_slot *slot = imitate_slots; slot < imitate_slots + IMITATE_SLOTS; slot++) {
		if (READ_ONCE(slot->prober) != current)
			continue;
		rxe->imitate.model = slot->model;
		mutex_init(&rxe->imitate.umr_lock);
		rxe->attr.vendor_id = slot->model->vendor;
		rxe->attr.vendor_part_id = slot->model->device;
		/* "rdma link delete" does not remove an adapter. */
		rxe->attr.kernel_cap_flags &= ~IBK_ALLOW_USER_UNREG;
		dev->dev.parent = &slot->function->dev;
		if (imitate_no_guid)
			dev->node_guid = 0;
		strscpy(dev->node_desc, slot->model->description, sizeof(dev->node_desc));
		ib_set_device_ops(dev, slot->model->ops);
		ib_set_device_ops(dev, &imitate_common_ops);
	}
}

/* Returns the rxe device on a slot's netdev with a reference, or NULL. */
static struct rxe_dev *slot_device(struct imitate_slot *slot)
{
	struct net_device *ndev = dev_get_by_index(&init_net, slot->ifindex);
	struct rxe_dev *rxe = ndev ? rxe_get_dev_from_net(ndev) : NULL;

	dev_put(ndev);
	return rxe;
}

static int add_slot_device(struct imitate_slot *slot, struct pci_dev *function)
{
	struct rxe_dev *other = slot_device(slot);
	struct net_device *ndev;
	int err;

	if (other) {
		ib_device_put(&other->ib_dev);
		return -EEXIST;
	}
	ndev = dev_get_by_index(&init_net, slot->ifindex);
	if (!ndev)
		return -ENODEV;
	slot->function = function;
	WRITE_ONCE(slot->prober, current);
	err = rxe_net_add(slot->name, ndev);
	WRITE_ONCE(slot->prober, NULL);
	dev_put(ndev);
	return err;
}

static int imitate_probe(struct pci_dev *function, const struct pci_device_id *id)
{
	struct imitate_slot *slot = &imitate_slots[PCI_SLOT(function->devfn)];

	if (function->bus != imitate_bus)
		return -ENODEV;
	slot->probe_error = add_slot_device(slot, function);
	return slot->probe_error;
}

static void imitate_remove(struct pci_dev *function)
{
	/* The device is gone already if its netdev is. */
	struct rxe_dev *rxe = slot_device(&imitate_slots[PCI_SLOT(function->devfn)]);

	if (rxe && rxe->ib_dev.dev.parent == &function->dev)
		ib_unregister_device_and_put(&rxe->ib_dev);
	else if (rxe)
		ib_device_put(&rxe->ib_dev);
}

static int create_bus_once(void)
{
	static struct pci_ops ops = { .read = imitate_config_read, .write = imitate_config_write };
	static struct pci_sysdata sysdata = { .domain = IMITATE_DOMAIN, .node = NUMA_NO_NODE };
	static struct resource numbers = { .name = "imitate", .flags = IORESOURCE_BUS };
	LIST_HEAD(resources);

	if (imitate_bus)
		return 0;
	pci_add_resource(&resources, &numbers);
	imitate_bus = pci_create_root_bus(NULL, 0, &ops, &sysdata, &resources);
	pci_free_resource_list(&resources);
	return imitate_bus ? 0 : -ENOMEM;
}

static int register_driver_once(int which)
{
	struct imitate_driver *driver = &imitate_drivers[which];
	const struct imitation *model = imitations[which];
	int err;

	if (driver->pci.name)
		return 0;
	driver->ids[0] = (struct pci_device_id){ PCI_DEVICE(model->vendor, model->device) };
	driver->pci = (struct pci_driver){
		.name = model->pci_driver,
		.id_table = driver->ids,
		.probe = imitate_probe,
		.remove = imitate_remove,
	};
	err = pci_register_driver(&driver->pci);
	if (err)
		driver->pci.name = NULL;
	return err;
}

/* A slot is free again once its function has been removed through sysfs. */
static int find_free_slot(void)
{
	for (int number = 0; number < IMITATE_SLOTS; number++) {
		struct pci_dev *function = pci_get_slot(imitate_bus, PCI_DEVFN(number, 0));

		if (!function)
			return number;
		pci_dev_put(function);
	}
	return -ENOSPC;
}

static int plug_in(int which, const char *name, struct net_device *ndev)
{
	struct imitate_slot *slot;
	struct pci_dev *function;
	int number, err;

	err = create_bus_once() ?: register_driver_once(which);
	if (err)
		return err;
	number = find_free_slot();
	if (number < 0)
		return number;

	slot = &imitate_slots[number];
	*slot = (struct imitate_slot){ .model = imitations[which], .ifindex = ndev->ifindex, .probe_error = -ENODEV };
	strscpy(slot->name, name, sizeof(slot->name));
	function = pci_scan_single_device(imitate_bus, PCI_DEVFN(number, 0));
	if (function)
		pci_bus_add_device(function);
	if (slot->probe_error) {
		if (function)
			pci_stop_and_remove_bus_device(function);
		slot->model = NULL;
	}
	return slot->probe_error;
}

static int imitate_newlink(int which, const char *name, struct net_device *ndev)
{
	int err;

	pci_lock_rescan_remove();
	err = plug_in(which, name, ndev);
	pci_unlock_rescan_remove();
	return err;
}

/* The core does not tell newlink which type was asked for, so each type needs a function of its own. */
#define NEWLINK(which)								\
static int imitate_newlink##which(const char *name, struct net_device *ndev)	\
{										\
	return imitate_newlink(which, name, ndev);				\
}
NEWLINK(0)
NEWLINK(1)
NEWLINK(2)
NEWLINK(3)

static int __init imitate_init(void)
{
	int (*const newlinks[])(const char *, struct net_device *) = {
		imitate_newlink0, imitate_newlink1, imitate_newlink2, imitate_newlink3,
	};

	BUILD_BUG_ON(ARRAY_SIZE(newlinks) != ARRAY_SIZE(imitations));
	for (int i = 0; i < ARRAY_SIZE(imitations); i++) {
		imitate_drivers[i].link.type = imitations[i]->type;
		imitate_drivers[i].link.newlink = newlinks[i];
		rdma_link_register(&imitate_drivers[i].link);
	}
	return 0;
}
late_initcall(imitate_init);
