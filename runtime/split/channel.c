// A pipe is a ring, which a longer message passes through in pieces, so using one allocates nothing.
#include "runtime/split/channel.h"

#include "base/numbers.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { RING_BYTES = 4 << 20, MESSAGE_BYTES = 1024 };

typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  size_t first, count;
  uint8_t bytes[];
} ring;

static void pipe_send(const sq_channel *channel, const void *data, size_t bytes) {
  ring *r = channel->user;
  pthread_mutex_lock(&r->lock);
  for (size_t done = 0, size; done < bytes; done += size) {
    while (r->count == RING_BYTES) pthread_cond_wait(&r->changed, &r->lock);
    if (!r->count) r->first = 0; // short messages keep to the same few pages
    const size_t at = (r->first + r->count) % RING_BYTES;
    size = (size_t)sq_min(bytes - done, RING_BYTES - sq_max(r->count, at));
    memcpy(r->bytes + at, (const uint8_t *)data + done, size);
    r->count += size;
    pthread_cond_signal(&r->changed);
  }
  pthread_mutex_unlock(&r->lock);
}

static void pipe_receive(const sq_channel *channel, void *data, size_t bytes) {
  ring *r = channel->user;
  pthread_mutex_lock(&r->lock);
  for (size_t done = 0, size; done < bytes; done += size) {
    while (!r->count) pthread_cond_wait(&r->changed, &r->lock);
    size = (size_t)sq_min(sq_min(bytes - done, r->count), RING_BYTES - r->first);
    memcpy((uint8_t *)data + done, r->bytes + r->first, size);
    r->first = (r->first + size) % RING_BYTES;
    r->count -= size;
    pthread_cond_signal(&r->changed);
  }
  pthread_mutex_unlock(&r->lock);
}

squall_status *sq_pipe_open(sq_channel *channel) {
  ring *r = malloc(sizeof *r + RING_BYTES);
  if (!r) return sq_out_of_memory();
  *r = (ring){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
  *channel = (sq_channel){pipe_send, pipe_receive, r};
  return NULL;
}

void sq_channel_free(sq_channel *channel) {
  if (channel->send == pipe_send) free(channel->user);
  *channel = (sq_channel){0};
}

static void link_send(const sq_channel *channel, const void *data, size_t bytes) {
  const squall_link *link = channel->user;
  if (bytes) link->send(link->user, channel->peer, channel->lane, data, bytes);
}

static void link_receive(const sq_channel *channel, void *data, size_t bytes) {
  const squall_link *link = channel->user;
  if (bytes) link->receive(link->user, channel->peer, channel->lane, data, bytes);
}

sq_channel sq_link_channel(const squall_link *link, int32_t peer, int32_t lane) {
  return (sq_channel){link_send, link_receive, (void *)link, peer, lane};
}

void sq_send_reply(const sq_channel *channel, squall_status *status, const void *data, size_t bytes) {
  const char *message = status ? squall_status_message(status) : "";
  const int32_t header[] = {squall_status_code(status), (int32_t)strnlen(message, MESSAGE_BYTES)};
  channel->send(channel, header, sizeof header);
  channel->send(channel, status ? message : data, status ? (size_t)header[1] : bytes);
  squall_status_free(status);
}

squall_status *sq_receive_reply(const sq_channel *channel, void *data, size_t bytes) {
  int32_t header[2];
  char message[MESSAGE_BYTES];
  channel->receive(channel, header, sizeof header);
  const int size = (int)sq_min(header[1], MESSAGE_BYTES);
  channel->receive(channel, header[0] ? message : data, header[0] ? (size_t)size : bytes);
  if (!header[0]) return NULL;
  squall_status *status = sq_fail((squall_code)header[0], "%.*s", size, message);
  return channel->peer ? sq_annotate(status, "rank %d", channel->peer) : status;
}
