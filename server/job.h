// A request's work, as it passes between the thread of its connection and the engine's thread.
//
// The connection's thread makes a job, submits it, collects its pieces, and frees it once it is done. The engine never
// waits for that thread, so a slow reader holds only its own mail.
#ifndef SQ_SERVER_JOB_H
#define SQ_SERVER_JOB_H

#include "base/text.h"

#include <pthread.h>
#include <squall/generate.h>
#include <stdatomic.h>

typedef struct sq_job sq_job;

// One answer of a request.
typedef struct sq_choice {
  sq_job *job;
  squall_sampler *sampler;
  squall_generator *generator;
  sq_text tokens; // squall_token: the prompt, and then those that were drawn
  int32_t reused; // tokens of the prompt that the cache had
  bool began;     // these and the rest are the batcher's
  squall_sequence *sequence;
  size_t planned; // tokens in the next batch
  struct sq_choice *next;
} sq_choice;

struct sq_job {
  // A job has choices, or a function that does a slice of its work at each call.
  sq_choice *choices;
  size_t choice_count;
  squall_status *(*work)(void *user, bool *done);
  void *user;
  bool streams; // wants to wake for each piece, and not only at the end

  atomic_bool cancelled;

  // The engine's, until the job is done.
  squall_status *status;
  size_t ended;                                  // choices
  double submitted, began, first_token, stopped; // sq_seconds
  sq_job *next;

  int bell; // an eventfd that rings for mail, and for the end
  pthread_mutex_t lock;
  sq_text mail;
  bool done;
};

// The job starts zeroed.
squall_status *sq_job_open(sq_job *job);
// Leaves its choices to whoever made them.
void sq_job_close(sq_job *job);
void sq_choice_release(sq_choice *choice);

// ---- For the engine's thread

void sq_job_post(const sq_choice *choice, const squall_piece *piece);
// Keeps a copy of the failure, if it is the job's first.
void sq_job_fail(sq_job *job, const squall_status *status);
// After this, the job may be freed at any moment.
void sq_job_finish(sq_job *job);

// ---- For the connection's thread

// Waits for the bell. Cancels the job and returns false if the client closes `socket` first, which may be -1.
bool sq_job_wait(sq_job *job, int socket);
// Exchanges `mail` for what has come since the last call. Returns whether the job is done.
bool sq_job_collect(sq_job *job, sq_text *mail);
// Reads the piece at `*offset`, and moves that on. False at the end. The piece points into the mail.
bool sq_mail_read(const sq_text *mail, size_t *offset, size_t *choice, squall_piece *piece);

#endif
