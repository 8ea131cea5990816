/* What libfabric's configure finds on Debian 13 for x86-64, with --enable-only --enable-opx. */
#pragma once

#define PACKAGE "libfabric"
#define PACKAGE_VERSION "2.1.0"
#define VERSION PACKAGE_VERSION
#define BUILD_ID ""
#define SYSCONFDIR "/etc"
#define RDMADIR "rdma"
#define PROVDLDIR "/opt/opx/lib/libfabric"
#define SIZEOF_VOID_P 8

#define HAVE_OPX 1
#define OPX_AV FI_AV_UNSPEC
#define OPX_MR OFI_MR_SCALABLE
#define OPX_PROGRESS FI_PROGRESS_UNSPEC
#define OPX_RELIABILITY OFI_RELIABILITY_KIND_ONLOAD
#define OPX_THREAD FI_THREAD_DOMAIN
#define OPX_HFI1_DIRECT_VERBS 0

/* The compiler */
#define HAVE_ALIAS_ATTRIBUTE 1
#define HAVE_ATOMICS 1
#define HAVE_ATOMICS_LEAST_TYPES 1
#define HAVE_BUILTIN_ATOMICS 1
#define HAVE_BUILTIN_MM_ATOMICS 1
#define HAVE_BUILTIN_MM_INT128_ATOMICS 1
#define HAVE_CPUID 1
#define HAVE_SYMVER_SUPPORT 1
#define HAVE___INT128 1

/* The C library and the kernel */
#define HAVE_CLOCK_GETTIME 1
#define HAVE_DECL_ETHTOOL_CMD_SPEED 1
#define HAVE_DECL_SPEED_UNKNOWN 1
#define HAVE_ELF_H 1
#define HAVE_EPOLL 1
#define HAVE_ETHTOOL 1
#define HAVE_GETIFADDRS 1
#define HAVE_LINUX_MMAN_H 1
#define HAVE_SYS_AUXV_H 1
#define HAVE_SYS_SYSCALL_H 1
#define HAVE___CLEAR_CACHE 1
#define HAVE___CURBRK 1
#define PT_LOCK_SPIN 1

/* Expected receive needs a monitor of memory. */
#define HAVE_MEMHOOKS_MONITOR 1
#define HAVE_UFFD_MONITOR 1
#define HAVE_UFFD_THREAD_ID 1
#define HAVE_UFFD_UNMAP 1

#define ENABLE_DEBUG 0
