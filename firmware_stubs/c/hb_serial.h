/* hilbench's frames on a serial line; docs/serial.md is the specification.
 * C99, with no allocation and no library calls. */
#ifndef HB_SERIAL_H
#define HB_SERIAL_H

#include <stdbool.h>
#include <stddef.h>

#include "hb_frame.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HB_MAX_WIRE (HB_MAX_DATA + 12)

/* Starts as all zeros. */
typedef struct {
    uint8_t bytes[HB_MAX_WIRE - 2];
    uint8_t count;
    bool overrun;
} hb_parser;

/* Fills `wire` and returns how many bytes to send, or 0 if the frame is too long. */
size_t hb_encode(const hb_frame *frame, uint8_t wire[HB_MAX_WIRE]);

/* Takes one received byte. Returns true if it ended a valid frame, which is then in `frame`. */
bool hb_parse(hb_parser *parser, uint8_t byte, hb_frame *frame);

#ifdef __cplusplus
}
#endif
#endif
