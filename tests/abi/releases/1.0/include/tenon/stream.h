/* Streams, which run their work in order, and events, which mark points in them.
 *
 * A backend may finish work before the call that queues it returns. A failure inside queued work
 * is returned, once, by the next wait on its stream. */
#ifndef TENON_STREAM_H
#define TENON_STREAM_H

#include <tenon/base.h>

TN_BEGIN_DECLS

TN_API tn_status tn_stream_create(tn_device* device, tn_stream** out_stream);
TN_API void tn_stream_retain(tn_stream* stream);
TN_API void tn_stream_release(tn_stream* stream);
TN_API tn_device* tn_stream_device(const tn_stream* stream);

/* Blocks until everything queued so far has finished. */
TN_API tn_status tn_stream_wait(tn_stream* stream);

/* Holds later work on `stream` until the event's last recorded point is reached. If the event is
 * another backend's, the call itself blocks until then. */
TN_API tn_status tn_stream_wait_event(tn_stream* stream, tn_event* event);

enum {
  TN_EVENT_TIMING = 1,  /* usable with tn_event_elapsed() */
  TN_EVENT_BLOCKING = 2 /* a waiting thread sleeps and does not spin */
};

TN_API tn_status tn_event_create(tn_device* device, uint32_t flags, tn_event** out_event);
TN_API void tn_event_retain(tn_event* event);
TN_API void tn_event_release(tn_event* event);
TN_API tn_device* tn_event_device(const tn_event* event);

/* Marks the present end of `stream`, which is of the event's device. An event that was never
 * recorded counts as reached. */
TN_API tn_status tn_event_record(tn_event* event, tn_stream* stream);
TN_API tn_status tn_event_wait(tn_event* event);
TN_API tn_status tn_event_query(tn_event* event, int32_t* out_reached);

/* Waits for two recorded timing events of one device, and gives the time between them. */
TN_API tn_status tn_event_elapsed(tn_event* start, tn_event* end, double* out_seconds);

TN_END_DECLS

#endif
