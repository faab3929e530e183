// Threads claim items from a counter. Nobody waits for a thread that holds no item, so a thread that the system has
// set aside stalls nothing. Idle threads spin briefly, since a model's launches follow within microseconds, then sleep.
#include "runtime/cpu/pool.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { SPINS_PER_YIELD = 64, SPINS_BEFORE_SLEEP = 1 << 15 };

struct sq_pool {
  sq_item_fn *function;
  const void *job;
  int64_t count;
  _Atomic int64_t unclaimed, unfinished;

  atomic_int sleepers;
  atomic_bool closing;
  pthread_mutex_t lock;
  pthread_cond_t wake;
  int worker_count;
  pthread_t workers[];
};

static void relax(unsigned spins) {
  if (spins % SPINS_PER_YIELD == SPINS_PER_YIELD - 1) sched_yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

// A claim keeps the job from ending, so the job's fields are read only after one.
static bool work_one(sq_pool *pool) {
  int64_t left = atomic_load_explicit(&pool->unclaimed, memory_order_relaxed);
  while (left > 0) {
    if (!atomic_compare_exchange_weak(&pool->unclaimed, &left, left - 1)) continue;
    pool->function(pool->job, pool->count - left);
    pool->unfinished--;
    return true;
  }
  return false;
}

static void sleep_until_needed(sq_pool *pool) {
  pthread_mutex_lock(&pool->lock);
  pool->sleepers++;
  if (pool->unclaimed == 0 && !pool->closing) pthread_cond_wait(&pool->wake, &pool->lock);
  pool->sleepers--;
  pthread_mutex_unlock(&pool->lock);
}

static void wake_all(sq_pool *pool) {
  pthread_mutex_lock(&pool->lock);
  pthread_cond_broadcast(&pool->wake);
  pthread_mutex_unlock(&pool->lock);
}

static void *worker(void *argument) {
  sq_pool *pool = argument;
  for (unsigned spins = 0; !pool->closing;) {
    if (work_one(pool)) {
      spins = 0;
    } else if (spins < SPINS_BEFORE_SLEEP) {
      relax(spins++);
    } else {
      sleep_until_needed(pool);
      spins = 0;
    }
  }
  return NULL;
}

void sq_pool_run(sq_pool *pool, sq_item_fn *function, const void *job, int64_t count) {
  if (count == 1) {
    function(job, 0);
    return;
  }
  pool->function = function;
  pool->job = job;
  pool->count = count;
  pool->unfinished = count;
  pool->unclaimed = count;
  if (pool->sleepers > 0) wake_all(pool);
  while (work_one(pool)) continue;
  for (unsigned spins = 0; pool->unfinished > 0; spins++) relax(spins);
}

squall_status *sq_pool_create(int threads, sq_pool **pool) {
  sq_pool *p = *pool = calloc(1, sizeof *p + (size_t)threads * sizeof(pthread_t));
  if (!p) return sq_out_of_memory();
  pthread_mutex_init(&p->lock, NULL);
  pthread_cond_init(&p->wake, NULL);
  for (; p->worker_count < threads - 1; p->worker_count++) {
    const int error = pthread_create(&p->workers[p->worker_count], NULL, worker, p);
    if (!error) continue;
    sq_pool_free(p);
    *pool = NULL;
    errno = error;
    return sq_fail_errno("cannot start %d threads", threads);
  }
  return NULL;
}

void sq_pool_free(sq_pool *pool) {
  if (!pool) return;
  pool->closing = true;
  wake_all(pool);
  for (int i = 0; i < pool->worker_count; i++) pthread_join(pool->workers[i], NULL);
  pthread_cond_destroy(&pool->wake);
  pthread_mutex_destroy(&pool->lock);
  free(pool);
}
