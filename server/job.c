// A job's mail: each piece is a header, its likeliest tokens, and its two texts.
#include "server/job.h"

#include "base/numbers.h"

#include <poll.h>
#include <stdalign.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef struct {
  size_t choice;
  squall_piece piece;
} header;

squall_status *sq_job_open(sq_job *job) {
  pthread_mutex_init(&job->lock, NULL);
  job->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  return job->bell < 0 ? sq_fail_errno("cannot make a job") : NULL;
}

void sq_choice_release(sq_choice *choice) {
  squall_generator_free(choice->generator);
  squall_sampler_free(choice->sampler);
  choice->generator = NULL;
  choice->sampler = NULL;
  sq_text_free(&choice->tokens);
}

void sq_job_close(sq_job *job) {
  squall_status_free(job->status);
  sq_text_free(&job->mail);
  if (job->bell >= 0) close(job->bell);
  pthread_mutex_destroy(&job->lock);
}

static size_t aligned(size_t size) { return (size_t)sq_round_up((int64_t)size, alignof(header)); }

void sq_job_post(const sq_choice *choice, const squall_piece *piece) {
  sq_job *job = choice->job;
  sq_text *mail = &job->mail;
  const header first = {(size_t)(choice - job->choices), *piece};
  pthread_mutex_lock(&job->lock);
  const bool had_mail = mail->size;
  sq_text_append(mail, &first, sizeof first);
  sq_text_append(mail, piece->top, piece->top_count * sizeof *piece->top);
  sq_text_append(mail, piece->reasoning, piece->reasoning_size);
  sq_text_append(mail, piece->text, piece->text_size);
  sq_text_append(mail, (char[alignof(header)]){0}, aligned(mail->size) - mail->size);
  const bool failed = mail->failed;
  if (failed) sq_text_free(mail);
  pthread_mutex_unlock(&job->lock);
  if (failed && !job->status) job->status = sq_out_of_memory();
  if (job->streams && !had_mail) eventfd_write(job->bell, 1);
}

bool sq_mail_read(const sq_text *mail, size_t *offset, size_t *choice, squall_piece *piece) {
  if (*offset >= mail->size) return false;
  const header *first = (const header *)(mail->data + *offset);
  *choice = first->choice;
  *piece = first->piece;
  piece->top = (const squall_logprob *)(first + 1);
  piece->reasoning = (const char *)(piece->top + piece->top_count);
  piece->text = piece->reasoning + piece->reasoning_size;
  *offset = aligned((size_t)(piece->text + piece->text_size - mail->data));
  return true;
}

void sq_job_fail(sq_job *job, const squall_status *status) {
  if (!job->status) job->status = sq_fail(squall_status_code(status), "%s", squall_status_message(status));
}

void sq_job_finish(sq_job *job) {
  pthread_mutex_lock(&job->lock);
  job->done = true;
  eventfd_write(job->bell, 1);
  pthread_mutex_unlock(&job->lock);
}

bool sq_job_wait(sq_job *job, int socket) {
  struct pollfd watched[] = {{job->bell, POLLIN}, {socket, POLLRDHUP}};
  while (poll(watched, SQ_COUNT(watched), -1) < 0) continue;
  eventfd_read(job->bell, &(eventfd_t){0});
  if (watched[1].revents) job->cancelled = true;
  return !watched[1].revents;
}

bool sq_job_collect(sq_job *job, sq_text *mail) {
  sq_text emptied = *mail;
  emptied.size = 0;
  pthread_mutex_lock(&job->lock);
  *mail = job->mail;
  job->mail = emptied;
  const bool done = job->done;
  pthread_mutex_unlock(&job->lock);
  return done;
}
