#include "ecu.h"

#include <stdbool.h>

#include "acc.h"

/* The lockstep handshake. */
#define JOIN 0x1FFFFF00ul
#define STEP 0x1FFFFF01ul
#define DONE 0x1FFFFF02ul
#define RESET 0x1FFFFF03ul
#define PEER_NUMBER 1u /* each ECU on one bus needs its own */

/* So many frames with no STEP between them come from a bench that runs in real time. */
#define MAX_FRAMES_PER_STEP 1000u

static bool lockstep, started;
static uint16_t frames_since_step;
static uint32_t due_ms;

static void run_if_due(uint32_t now_ms)
{
    uint32_t late_ms = now_ms - due_ms;
    if (started && late_ms >= 0x80000000ul)
        return;
    due_ms = (started && late_ms < ACC_PERIOD_MS ? due_ms : now_ms) + ACC_PERIOD_MS;
    started = true;
    hb_frame command;
    acc_step(&command);
    ecu_send(&command);
}

static uint32_t milliseconds(const hb_frame *step)
{
    uint64_t ns = 0;
    for (int i = 7; i >= 0; i--)
        ns = ns << 8 | step->data[i];
    return (uint32_t)(ns / 1000000ul);
}

static void answer(const hb_frame *request, uint32_t id, int echoed_bytes)
{
    hb_frame reply = {id, HB_EXTENDED, 8, {0}};
    for (int i = 0; i < echoed_bytes; i++)
        reply.data[i] = request->data[i];
    reply.data[echoed_bytes] = PEER_NUMBER;
    ecu_send(&reply);
}

void ecu_receive(const hb_frame *frame)
{
    bool handshake = (frame->flags & HB_EXTENDED) && frame->length == 8;
    if (handshake && frame->id == RESET) {
        acc_reset();
        lockstep = true;
        started = false;
        frames_since_step = 0;
        answer(frame, JOIN, 1);
    } else if (handshake && frame->id == STEP && lockstep) {
        frames_since_step = 0;
        run_if_due(milliseconds(frame));
        answer(frame, DONE, 7);
    } else {
        if (lockstep && ++frames_since_step > MAX_FRAMES_PER_STEP)
            lockstep = started = false;
        acc_receive(frame);
    }
}

void ecu_poll(uint32_t now_ms)
{
    if (!lockstep)
        run_if_due(now_ms);
}
