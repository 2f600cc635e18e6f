/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * IPoIB destroys address handles under a lock that softirqs take, which no consumer of RoCE does. So rxe's pools must be
 * locked with interrupts off. That changes nothing else about them.
 */

#ifndef RXE_IB_POOL_H
#define RXE_IB_POOL_H

#define with_pool_locked(xa, call)		\
({						\
	unsigned long irq_flags;		\
	typeof(call) result;			\
						\
	xa_lock_irqsave(xa, irq_flags);		\
	result = call;				\
	xa_unlock_irqrestore(xa, irq_flags);	\
	result;					\
})

#define rxe_ib_pool_add(xa, ...)	with_pool_locked(xa, __xa_alloc_cyclic(xa, __VA_ARGS__))
#define rxe_ib_pool_set(xa, ...)	with_pool_locked(xa, __xa_store(xa, __VA_ARGS__))
#define rxe_ib_pool_remove(xa, index)	with_pool_locked(xa, __xa_erase(xa, index))

#endif /* RXE_IB_POOL_H */
