/* A Linux process on the SocketCAN interface that CAN_CHANNEL names, with its own 1 ms timer. */
#define _DEFAULT_SOURCE

#include <errno.h>
#include <linux/can.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "ecu.h"

enum { PATIENCE_MS = 200 };

static int bus;

static int checked(int result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(EXIT_FAILURE);
    }
    return result;
}

void ecu_send(const hb_frame *frame)
{
    struct can_frame raw = {.can_id = frame->id | (frame->flags & HB_EXTENDED ? CAN_EFF_FLAG : 0)};
    raw.can_dlc = frame->length;
    memcpy(raw.data, frame->data, sizeof raw.data);
    /* A full queue gets a while to drain: lockstep would wait for ever for a lost DONE. */
    for (int tries = 0; tries < PATIENCE_MS && write(bus, &raw, sizeof raw) < 0; tries++) {
        if (errno == ENETDOWN)
            return;
        checked(errno == ENOBUFS || errno == EAGAIN ? 0 : -1, "send");
        usleep(1000);
    }
}

static void receive(void)
{
    struct can_frame raw;
    while (read(bus, &raw, sizeof raw) == sizeof raw) {
        hb_frame frame = {.id = raw.can_id & CAN_EFF_MASK, .length = raw.can_dlc};
        if (raw.can_id & CAN_EFF_FLAG)
            frame.flags = HB_EXTENDED;
        memcpy(frame.data, raw.data, sizeof raw.data);
        if (!(raw.can_id & CAN_RTR_FLAG))
            ecu_receive(&frame);
    }
}

int main(void)
{
    const char *name = getenv("CAN_CHANNEL") ? getenv("CAN_CHANNEL") : "vcan0";
    struct sockaddr_can address = {.can_family = AF_CAN, .can_ifindex = (int)if_nametoindex(name)};
    checked(address.can_ifindex ? 0 : -1, name);
    bus = checked(socket(PF_CAN, SOCK_RAW | SOCK_NONBLOCK, CAN_RAW), "socket");
    checked(bind(bus, (struct sockaddr *)&address, sizeof address), name);

    int timer = checked(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK), "timer");
    struct itimerspec each_ms = {{0, 1000000}, {0, 1000000}};
    checked(timerfd_settime(timer, 0, &each_ms, NULL), "timer");

    for (uint32_t now_ms = 0;;) {
        struct pollfd either[] = {{bus, POLLIN, 0}, {timer, POLLIN, 0}};
        uint64_t elapsed_ms;
        poll(either, 2, -1);
        receive();
        if (read(timer, &elapsed_ms, sizeof elapsed_ms) == sizeof elapsed_ms)
            ecu_poll(now_ms += (uint32_t)elapsed_ms);
    }
}
