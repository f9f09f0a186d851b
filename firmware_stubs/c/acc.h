/* A minimal adaptive cruise control, for the messages of dbc/mini_acc.dbc. */
#ifndef ACC_H
#define ACC_H

#include "hb_frame.h"

#define ACC_PERIOD_MS 20u

void acc_reset(void);
void acc_receive(const hb_frame *frame);

/* Call every ACC_PERIOD_MS, and send the frame that it fills. */
void acc_step(hb_frame *command);

#endif
