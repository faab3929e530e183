// The limits on a run, and its failures.
#include "models/jinja/run.h"

#include "base/plain.h"
#include <string.h>

enum { MAX_WORK = 300 * 1000 * 1000, MAX_DEPTH = 600, MAX_MEMORY = 256 << 20 };

static squall_status *catch_failure(jinja_run *run, void (*job)(jinja_run *run, void *state), void *state) {
  if (!setjmp(run->exit)) job(run, state);
  return run->status;
}

squall_status *sq_jinja_attempt(jinja_run *run, void (*job)(jinja_run *run, void *state), void *state) {
  const locale_t callers = sq_enter_plain_locale();
  squall_status *status = catch_failure(run, job, state);
  sq_leave_plain_locale(callers);
  return status;
}

static _Noreturn void stop(jinja_run *run, squall_status *status) {
  run->status = run->line ? sq_annotate(status, "line %d", run->line) : status;
  longjmp(run->exit, 1);
}

void sq_jinja_fail(jinja_run *run, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  squall_status *status = sq_vfail(run->code, format, arguments);
  va_end(arguments);
  stop(run, status);
}

void sq_jinja_refuse(jinja_run *run, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  squall_status *status = sq_vfail(SQUALL_UNSUPPORTED, format, arguments);
  va_end(arguments);
  stop(run, status);
}

void sq_jinja_spend(jinja_run *run, uint64_t work) {
  if (work > MAX_WORK - run->work) sq_jinja_refuse(run, "the template takes too many steps");
  run->work += work;
}

void sq_jinja_enter(jinja_run *run) {
  if (++run->depth > MAX_DEPTH) sq_jinja_refuse(run, "nesting goes deeper than %d levels", MAX_DEPTH);
  sq_jinja_spend(run, JINJA_STEP_COST);
}

void *sq_jinja_alloc(jinja_run *run, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > MAX_MEMORY || run->arena.total > MAX_MEMORY - bytes)
    sq_jinja_refuse(run, "the template needs more than %d MiB of memory", MAX_MEMORY >> 20);
  sq_jinja_spend(run, bytes * JINJA_BYTE_COST);
  void *memory = sq_arena_alloc(&run->arena, count, size);
  if (!memory) stop(run, sq_out_of_memory());
  return memory;
}

// Most arrays here hold one or two arguments, so capacities are the powers of two from 1.
void *sq_jinja_grow(jinja_run *run, void *items, size_t count, size_t size) {
  if (count == 0) return sq_jinja_alloc(run, 1, size);
  return count & (count - 1) ? items : memcpy(sq_jinja_alloc(run, 2 * count, size), items, count * size);
}
