/* Runs the ACC on the board's own clock, or on the bench's once that asks for lockstep. */
#ifndef ECU_H
#define ECU_H

#include "hb_frame.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Call with each received frame. */
void ecu_receive(const hb_frame *frame);

/* Call at least once a millisecond, from the same context. The clock may wrap. */
void ecu_poll(uint32_t now_ms);

/* You write this one. */
void ecu_send(const hb_frame *frame);

#ifdef __cplusplus
}
#endif
#endif
