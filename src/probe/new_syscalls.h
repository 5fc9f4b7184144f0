/* Calls that the build host's headers may lack. Every architecture gives them these numbers. */
#pragma once

#include <asm/unistd.h>

#ifndef __NR_fchmodat2 /* from Linux 6.6 */
#define __NR_fchmodat2 452
#endif
#ifndef __NR_setxattrat /* from Linux 6.13 */
#define __NR_setxattrat 463
#define __NR_getxattrat 464
#define __NR_listxattrat 465
#define __NR_removexattrat 466
#endif
