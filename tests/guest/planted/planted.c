// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A module whose parameter chooses which lines print their numbers. */
#include <linux/module.h>

#define PLANT() pr_info("planted line %d\n", __LINE__)

static int path;
module_param(path, int, 0444);
static unsigned long nowhere;
module_param(nowhere, ulong, 0444);

static __always_inline void store(int *place)
{
	*(volatile int *)place = 1; /* The fault. */
}

static noinline void crash(void)
{
	PLANT();
	store((int *)nowhere); /* The call. */
	PLANT();
}

static noinline void spin(void)
{
	local_irq_disable();
	while (!READ_ONCE(nowhere))
		cpu_relax();
}

static int __init planted_init(void)
{
	if (path == 0)
		PLANT();
	else if (path == 1)
		PLANT();
	else if (path == 2)
		PLANT();
	else if (path == 3)
		crash();
	else if (path == 4)
		spin();
	else
		PLANT();
	return 0;
}

static void __exit planted_exit(void)
{
	if (path == 1)
		PLANT();
	if (path == 2)
		PLANT();
}

module_init(planted_init);
module_exit(planted_exit);
MODULE_DESCRIPTION("Prints the numbers of the lines that run");
MODULE_LICENSE("Dual MIT/GPL");
