/* Writes out again every frame that it finds in its input. */
#include <stdio.h>

#include "hb_serial.h"

int main(void)
{
    static hb_parser parser;
    hb_frame frame;
    uint8_t wire[HB_MAX_WIRE];
    for (int byte; (byte = getchar()) != EOF;) {
        if (hb_parse(&parser, (uint8_t)byte, &frame))
            fwrite(wire, 1, hb_encode(&frame, wire), stdout);
    }
    return 0;
}
