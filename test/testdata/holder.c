/*
 * holder DEVICE MODE [N] creates RDMA objects, prints "ready", and keeps them until it is killed.
 *
 *   all       every kind, with a connection to itself, a QP in RESET, and a PD made by another thread
 *   qps N     N QPs that have a port
 *   sparse N  the same, with a wide gap in their numbers and three QPs in RESET; prints each number
 *   churn N   N lasting QPs, each after one that is then destroyed, while others come and go; prints the lasting
 *   pds N     N PDs
 *   leak      a new QP every 50 ms
 *   queues    5 receives and 3 sends that never complete, and 2 completions that are never polled
 *   rtnl      nothing; stalls inside an ethtool request, so that all who need the RTNL lock hang as on a stuck host
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <infiniband/verbs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <linux/userfaultfd.h>
#include <net/if.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MUST(x) ({ __auto_type v = (x); if (!v) { perror(#x); exit(1); } v; })

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_srq *srq;
static struct ibv_mr *mr;
static char buffer[8192] = "inline-secret";

static void open_device(const char *name)
{
	for (struct ibv_context **c = MUST(rdma_get_devices(NULL)); *c; c++)
		if (!strcmp(ibv_get_device_name((*c)->device), name))
			context = *c;
	pd = MUST(ibv_alloc_pd(MUST(context)));
	cq = MUST(ibv_create_cq(context, 200, NULL, NULL, 0));
	mr = MUST(ibv_reg_mr(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ));
}

static void make_srq(void)
{
	srq = MUST(ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {.max_wr = 4, .max_sge = 1}}));
}

static struct ibv_qp_init_attr qp_attr(enum ibv_qp_type type, int depth)
{
	return (struct ibv_qp_init_attr){
		.send_cq = cq, .recv_cq = cq, .srq = srq, .qp_type = type,
		.cap = {.max_send_wr = depth, .max_recv_wr = depth, .max_send_sge = 1, .max_recv_sge = 1},
	};
}

static struct ibv_qp *reset_qp(enum ibv_qp_type type)
{
	struct ibv_qp_init_attr attr = qp_attr(type, 1);
	return MUST(ibv_create_qp(pd, &attr));
}

static struct ibv_qp *qp_with_port(enum ibv_qp_type type)
{
	struct ibv_qp *qp = reset_qp(type);
	int mask = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	MUST(!ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_INIT, .port_num = 1}, mask));
	return qp;
}

static struct rdma_cm_id *await(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	MUST(!rdma_get_cm_event(channel, &event) && event->event == type);
	struct rdma_cm_id *id = event->id;
	rdma_ack_cm_event(event);
	return id;
}

/* connect_pair connects two QPs through a listener on port 7471. Sends are retried for ever. */
static void connect_pair(struct ibv_qp **client_qp, struct ibv_qp **server_qp)
{
	struct sockaddr_in address = {AF_INET, htons(7471), {inet_addr("192.0.2.1")}};
	struct rdma_event_channel *passive = MUST(rdma_create_event_channel()), *active = MUST(rdma_create_event_channel());
	struct rdma_conn_param param = {.retry_count = 7, .rnr_retry_count = 7};
	struct ibv_qp_init_attr attr = qp_attr(IBV_QPT_RC, 100);
	struct rdma_cm_id *listener, *client, *server;

	MUST(!rdma_create_id(passive, &listener, NULL, RDMA_PS_TCP) && !rdma_create_id(active, &client, NULL, RDMA_PS_TCP));
	MUST(!rdma_bind_addr(listener, (void *)&address) && !rdma_listen(listener, 1));
	MUST(!rdma_resolve_addr(client, NULL, (void *)&address, 5000));
	await(active, RDMA_CM_EVENT_ADDR_RESOLVED);
	MUST(!rdma_resolve_route(client, 5000));
	await(active, RDMA_CM_EVENT_ROUTE_RESOLVED);
	MUST(!rdma_create_qp(client, pd, &attr) && !rdma_connect(client, &param));
	server = await(passive, RDMA_CM_EVENT_CONNECT_REQUEST);
	attr = qp_attr(IBV_QPT_RC, 100);
	MUST(!rdma_create_qp(server, pd, &attr) && !rdma_accept(server, &param));
	await(active, RDMA_CM_EVENT_ESTABLISHED);
	await(passive, RDMA_CM_EVENT_ESTABLISHED);
	*client_qp = client->qp;
	*server_qp = server->qp;
}

static void post(struct ibv_qp *qp, int receives, int sends)
{
	struct ibv_sge sge = {(uintptr_t)buffer, 64, mr->lkey};
	struct ibv_recv_wr *bad_receive;
	struct ibv_send_wr *bad_send;

	while (receives--)
		MUST(!ibv_post_recv(qp, &(struct ibv_recv_wr){.sg_list = &sge, .num_sge = 1}, &bad_receive));
	while (sends--)
		MUST(!ibv_post_send(qp, &(struct ibv_send_wr){.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED}, &bad_send));
}

static void *in_thread(void *done)
{
	pthread_setname_np(pthread_self(), "worker");
	MUST(ibv_alloc_pd(context));
	pthread_barrier_wait(done);
	pause();
	return NULL;
}

static void hold_all(void)
{
	struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(7472)};
	struct ibv_qp *client, *server;
	struct rdma_cm_id *id;
	pthread_barrier_t done;
	pthread_t thread;

	connect_pair(&client, &server);
	inet_pton(AF_INET6, "2001:db8::1", &address.sin6_addr);
	MUST(!rdma_create_id(NULL, &id, NULL, RDMA_PS_UDP) && !rdma_bind_addr(id, (void *)&address));
	qp_with_port(IBV_QPT_UD);
	reset_qp(IBV_QPT_UC);
	make_srq();
	qp_with_port(IBV_QPT_RC);
	qp_with_port(IBV_QPT_RC);
	pthread_barrier_init(&done, NULL, 2);
	MUST(!pthread_create(&thread, NULL, in_thread, &done));
	pthread_barrier_wait(&done);
}

static void hold_queues(void)
{
	struct ibv_qp *client, *server;

	connect_pair(&client, &server);
	post(client, 5, 0);
	post(server, 1, 0);
	post(client, 0, 1);
	usleep(300000);
	/* iWARP ends a connection whose receiver is not ready. */
	if (context->device->transport_type != IBV_TRANSPORT_IWARP)
		post(client, 0, 3);
}

static void hold_sparse(int count)
{
	make_srq();
	for (int i = 0; i < count; i++) {
		if (i == count - 100)
			for (int gap = 0; gap < 1500; gap++)
				ibv_destroy_qp(reset_qp(IBV_QPT_RC));
		int portless = i == count / 2 || i == count - 50 || i == count - 1;
		printf("%u\n", (portless ? reset_qp(IBV_QPT_RC) : qp_with_port(IBV_QPT_RC))->qp_num);
	}
}

static void ready(void)
{
	puts("ready");
	fflush(stdout);
}

static void churn(int count)
{
	struct ibv_qp **doomed = MUST(calloc(count, sizeof(*doomed)));

	make_srq();
	for (int i = 0; i < count; i++) {
		doomed[i] = qp_with_port(IBV_QPT_RC);
		printf("%u\n", qp_with_port(IBV_QPT_RC)->qp_num);
	}
	ready();
	for (int i = 0;; i = (i + 1) % count) {
		ibv_destroy_qp(doomed[i]);
		doomed[i] = qp_with_port(IBV_QPT_RC);
	}
}

/* stall_rtnl has the kernel write its reply to a page that never arrives. */
static void stall_rtnl(void)
{
	size_t page = getpagesize();
	char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register missing = {.range = {(uintptr_t)pages + page, page}, .mode = UFFDIO_REGISTER_MODE_MISSING};
	struct ifreq request = {.ifr_name = "lo", .ifr_data = pages + page - sizeof(uint32_t)};
	int faults = syscall(SYS_userfaultfd, 0);

	MUST(!ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) && !ioctl(faults, UFFDIO_REGISTER, &missing));
	*(uint32_t *)request.ifr_data = ETHTOOL_GLINK;
	ready();
	ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCETHTOOL, &request);
	exit(1);
}

int main(int argc, char **argv)
{
	MUST(argc >= 3);
	const char *mode = argv[2];
	int count = argc > 3 ? atoi(argv[3]) : 0;

	if (!strcmp(mode, "rtnl"))
		stall_rtnl();
	open_device(argv[1]);
	if (!strcmp(mode, "all")) {
		hold_all();
	} else if (!strcmp(mode, "pds")) {
		while (count--)
			MUST(ibv_alloc_pd(context));
	} else if (!strcmp(mode, "leak")) {
		while (!usleep(50000))
			reset_qp(IBV_QPT_RC);
	} else if (!strcmp(mode, "queues")) {
		hold_queues();
	} else if (!strcmp(mode, "sparse")) {
		hold_sparse(count);
	} else if (!strcmp(mode, "churn")) {
		churn(count);
	} else {
		make_srq(); /* so that each QP maps one ring, not two */
		while (count--)
			qp_with_port(IBV_QPT_RC);
	}
	ready();
	pause();
}
