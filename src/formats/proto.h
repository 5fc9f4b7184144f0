/* Appends fields in the wire format of protocol buffers. */
#pragma once

#include "base/buffer.h"

void proto__varint(struct buffer *out, u64 value);
void proto__number(struct buffer *out, u32 field, u64 value);
void proto__fixed64(struct buffer *out, u32 field, u64 value);
void proto__double(struct buffer *out, u32 field, double value);
/* Made valid UTF-8 without controls, as readers demand, and as they print it unchecked. */
void proto__text(struct buffer *out, u32 field, const char *text);

/* What is appended between these two is a nested message, or a packed list. */
size_t proto__begin(struct buffer *out, u32 field);
void proto__end(struct buffer *out, size_t start);
