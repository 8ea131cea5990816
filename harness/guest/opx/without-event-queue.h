/* fabtests always open an event queue. OPX has none, and connectionless endpoints need none. */
#include <rdma/fi_eq.h>

#define fi_eq_open(fabric, attributes, queue, context) (*(queue) = NULL, 0)
