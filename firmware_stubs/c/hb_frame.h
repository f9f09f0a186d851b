/* A CAN frame, whatever wire it travels on. */
#ifndef HB_FRAME_H
#define HB_FRAME_H

#include <stdint.h>

/* 8 saves RAM, where no CAN FD frame is needed. Longer frames are then dropped. */
#ifndef HB_MAX_DATA
#define HB_MAX_DATA 64
#endif

#define HB_EXTENDED 0x01u
#define HB_FD 0x02u
#define HB_BIT_RATE_SWITCH 0x04u

typedef struct {
    uint32_t id;
    uint8_t flags;
    uint8_t length;
    uint8_t data[HB_MAX_DATA];
} hb_frame;

#endif
