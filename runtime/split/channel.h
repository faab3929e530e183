// Channels between threads, and between processes.
#ifndef SQ_RUNTIME_SPLIT_CHANNEL_H
#define SQ_RUNTIME_SPLIT_CHANNEL_H

#include "taskgraph/split.h"

#include <squall/placement.h>

enum { SQ_ORDER_LANE, SQ_REPLY_LANE, SQ_DATA_LANE };

// A queue of bytes between two threads. Freeing takes any channel.
squall_status *sq_pipe_open(sq_channel *channel);
void sq_channel_free(sq_channel *channel);

// To or from the rank `peer`. The link must outlive it.
sq_channel sq_link_channel(const squall_link *link, int32_t peer, int32_t lane);

// A status and, if it is success, some bytes. Sending takes the status.
void sq_send_reply(const sq_channel *channel, squall_status *status, const void *data, size_t bytes);
squall_status *sq_receive_reply(const sq_channel *channel, void *data, size_t bytes);

#endif
