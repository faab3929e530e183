// Takes jobs from the queue, steps them, and hands each back when it has ended, failed or been cancelled.
#include "server/scheduler.h"

#include "base/numbers.h"
#include "server/batcher.h"

#include <malloc.h>
#include <stdlib.h>
#include <time.h>

struct sq_scheduler {
  const sq_server_options *options;
  sq_metrics *metrics;
  pthread_t thread;
  bool has_thread;

  // The thread's own.
  sq_batcher *batcher; // NULL if the model embeds
  sq_job *jobs;        // the oldest first

  pthread_mutex_t lock; // for the rest
  pthread_cond_t changed;
  sq_job *arrivals;
  int32_t job_count;
  bool halted;
  squall_status *lost;
};

static squall_status *check_health(const sq_scheduler *s) {
  return s->lost ? sq_fail(SQ_UNAVAILABLE, "the device is lost: %s", squall_status_message(s->lost)) : NULL;
}

static squall_status *check_open(const sq_scheduler *s) {
  return s->halted ? sq_fail(SQ_UNAVAILABLE, "the server is shutting down") : check_health(s);
}

squall_status *sq_scheduler_health(sq_scheduler *s) {
  pthread_mutex_lock(&s->lock);
  squall_status *status = check_health(s);
  pthread_mutex_unlock(&s->lock);
  return status;
}

static void append(sq_job **list, sq_job *jobs) {
  while (*list) list = &(*list)->next;
  *list = jobs;
}

squall_status *sq_scheduler_submit(sq_scheduler *s, sq_job *job) {
  job->submitted = sq_seconds();
  pthread_mutex_lock(&s->lock);
  squall_status *status = check_open(s);
  if (!status && s->job_count >= s->options->parallel + s->options->queue)
    status = sq_fail(SQ_BUSY, "the server has %d requests, and takes no more; try again shortly", s->job_count);
  if (!status) {
    append(&s->arrivals, job);
    s->metrics->requests_active = ++s->job_count;
    pthread_cond_signal(&s->changed);
  }
  pthread_mutex_unlock(&s->lock);
  return status;
}

static bool is_idle(const sq_scheduler *s) { return !s->jobs && !s->arrivals && !s->halted && !s->lost; }

// glibc keeps the most that a crowd of requests ever took, so a second of quiet gives it back.
static void rest(sq_scheduler *s) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_sec++;
  while (is_idle(s) && pthread_cond_timedwait(&s->changed, &s->lock, &until) == 0) continue;
#ifdef __GLIBC__
  if (is_idle(s)) malloc_trim(0);
#endif
  while (is_idle(s)) pthread_cond_wait(&s->changed, &s->lock);
}

// Waits until there is work. Fails if no more can be done.
static squall_status *receive(sq_scheduler *s) {
  pthread_mutex_lock(&s->lock);
  if (is_idle(s)) rest(s);
  sq_job *arrivals = s->arrivals;
  s->arrivals = NULL;
  squall_status *status = check_open(s);
  pthread_mutex_unlock(&s->lock);
  append(&s->jobs, arrivals);
  for (sq_job *job = arrivals; job && s->batcher; job = job->next) sq_batcher_add(s->batcher, job);
  return status;
}

static void hand_back(sq_scheduler *s, sq_job *job) {
  if (s->batcher) sq_batcher_remove(s->batcher, job);
  job->stopped = sq_seconds();
  if (job->cancelled)
    s->metrics->requests_cancelled_total++;
  else
    sq_histogram_add(&s->metrics->duration, job->stopped - job->submitted);
  pthread_mutex_lock(&s->lock);
  s->metrics->requests_active = --s->job_count;
  pthread_mutex_unlock(&s->lock);
  sq_job_finish(job);
}

static void sweep(sq_scheduler *s) {
  for (sq_job **place = &s->jobs; *place;) {
    sq_job *job = *place;
    if (job->status || job->cancelled || job->ended == (job->work ? 1 : job->choice_count)) {
      *place = job->next;
      hand_back(s, job);
    } else {
      place = &job->next;
    }
  }
}

// Fails only for the device's sake.
static squall_status *step(sq_scheduler *s) {
  if (s->batcher) return sq_batcher_step(s->batcher);
  sq_job *job = s->jobs;
  bool done = true;
  squall_status *status = job->work(job->user, &done);
  job->ended = done;
  s->jobs = job->next, job->next = NULL; // the others have their turns first
  append(&s->jobs, job);
  if (status) sq_job_fail(job, status);
  if (squall_status_code(status) == SQUALL_DEVICE_ERROR) return status;
  squall_status_free(status);
  return NULL;
}

static squall_status *probe(sq_scheduler *s) {
  if (s->batcher) return sq_batcher_probe(s->batcher);
  squall_embedder *embedder = s->options->embedder;
  const squall_input input = {"a", .size = 1};
  const squall_embed_options *options = SQUALL_EMBED_OPTIONS(.truncate = true);
  squall_embeddings result = {.struct_size = sizeof result};
  return squall_embedder_pooling(embedder) == SQUALL_POOLING_RANK
             ? squall_rerank(embedder, &input, &input, 1, options, &result)
             : squall_embed(embedder, &input, 1, options, &result);
}

// One prompt can overflow the logits, so a failed batch alone does not show that the device is lost. The batch's jobs
// are handed back only once that is known, so that their clients cannot find the server healthy.
static void recover(sq_scheduler *s, squall_status *failure) {
  for (sq_job *job = s->jobs; job && s->batcher; job = job->next)
    if (job->status) sq_batcher_remove(s->batcher, job);
  squall_status *again = probe(s);
  failure = sq_annotate(failure, again ? "the device is lost" : "a batch failed");
  s->options->log(squall_status_message(failure));
  squall_status_free(failure);
  pthread_mutex_lock(&s->lock);
  s->lost = again;
  pthread_mutex_unlock(&s->lock);
}

static void *serve_jobs(void *scheduler) {
  sq_scheduler *s = scheduler;
  squall_status *closed;
  while (!(closed = receive(s))) {
    sweep(s);
    squall_status *failure = s->jobs ? step(s) : NULL;
    if (failure) recover(s, failure);
    sweep(s);
  }
  for (sq_job *job = s->jobs; job; job = job->next) sq_job_fail(job, closed);
  squall_status_free(closed);
  sweep(s);
  return NULL;
}

squall_status *sq_scheduler_create(const sq_server_options *options, sq_metrics *metrics, sq_scheduler **scheduler) {
  sq_scheduler *s = *scheduler = calloc(1, sizeof *s);
  if (!s) return sq_out_of_memory();
  *s = (sq_scheduler){options, metrics, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
  if (options->context) SQ_TRY(sq_batcher_create(options, metrics, &s->batcher));
  SQ_TRY(probe(s));
  s->has_thread = pthread_create(&s->thread, NULL, serve_jobs, s) == 0;
  return s->has_thread ? NULL : sq_fail(SQUALL_OUT_OF_MEMORY, "cannot start the engine's thread");
}

void sq_scheduler_halt(sq_scheduler *s) {
  if (!s || !s->has_thread) return;
  pthread_mutex_lock(&s->lock);
  s->halted = true;
  pthread_cond_signal(&s->changed);
  pthread_mutex_unlock(&s->lock);
  pthread_join(s->thread, NULL);
  s->has_thread = false;
}

void sq_scheduler_free(sq_scheduler *scheduler) {
  if (!scheduler) return;
  sq_scheduler_halt(scheduler);
  sq_batcher_free(scheduler->batcher);
  squall_status_free(scheduler->lost);
  free(scheduler);
}
