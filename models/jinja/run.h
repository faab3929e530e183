// One compilation or rendering: its memory, its limits, and the way out when it fails.
//
// All that a run allocates lives in its arena, so a failure jumps straight back to sq_jinja_attempt and leaks nothing.
// That keeps error checks out of the rest of the folder, which must therefore hold no other resource.
#ifndef SQ_MODELS_JINJA_RUN_H
#define SQ_MODELS_JINJA_RUN_H

#include "base/arena.h"

#include <setjmp.h>

// Work is counted, not timed, so that a template passes or fails alike on every machine. A unit is about a nanosecond.
enum {
  JINJA_BYTE_COST = 1,    // copying or searching a byte
  JINJA_ITEM_COST = 8,    // comparing or appending a small thing
  JINJA_STEP_COST = 24,   // visiting a node, a value or a character
  JINJA_LIBC_COST = 1024, // converting a number or a date
};

typedef struct {
  sq_arena arena;
  squall_code code; // of an ordinary failure
  int line;         // where the run is in the template; 0 outside it
  int depth;
  uint64_t work;
  jmp_buf exit;
  squall_status *status;
} jinja_run;

// Calls `job` in the C locale, and returns its failure. The caller frees the arena either way.
squall_status *sq_jinja_attempt(jinja_run *run, void (*job)(jinja_run *run, void *state), void *state);

// A failure that jinja2 has too.
_Noreturn void sq_jinja_fail(jinja_run *run, const char *format, ...) SQ_PRINTF(2);
// Something that jinja2 might do and we do not.
_Noreturn void sq_jinja_refuse(jinja_run *run, const char *format, ...) SQ_PRINTF(2);

void sq_jinja_spend(jinja_run *run, uint64_t work);
// Every recursion goes between these two. Entering costs a step.
void sq_jinja_enter(jinja_run *run);
static inline void jinja_leave(jinja_run *run) { run->depth--; }

// As the arena's functions, but never NULL.
__attribute__((returns_nonnull)) void *sq_jinja_alloc(jinja_run *run, size_t count, size_t size);
void *sq_jinja_grow(jinja_run *run, void *items, size_t count, size_t size);
#define JINJA_NEW(run, type, count) ((type *)sq_jinja_alloc(run, count, sizeof(type)))

#endif
