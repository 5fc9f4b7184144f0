/*
 * A static C library still loads the host's modules for accounts and character sets, and crashes in
 * them if the host has another version. So the linker sends such calls, ours and the libraries', to
 * this folder. Each name must also be in STANDALONE_WRAPPED, in Makemodule.am.
 */
#pragma once

/* Declares wrapped_NAME, which gets every call of NAME. */
#define WRAPS(name) __typeof__(name) wrapped_##name __asm__("__wrap_" #name)
/* Declares real_NAME, the function that would have got them. */
#define REAL(name) __typeof__(name) real_##name __asm__("__real_" #name)
