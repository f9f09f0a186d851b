"""The four frames of the lockstep handshake: extended ids, eight data bytes each.

They are ordinary frames to every link, and none is sent in real time.
"""

JOIN = 0x1FFFFF00  # ECU, after resetting itself. Byte 0: RESET's epoch. Byte 1: its peer number.
STEP = 0x1FFFFF01  # Bench, after a tick that sent frames: simulated ns, uint64 little-endian.
DONE = 0x1FFFFF02  # ECU, after its frames. Bytes 0-6: those of the STEP. Byte 7: its peer number.
RESET = 0x1FFFFF03  # Bench, before a run. Byte 0: the epoch.

IDS = (JOIN, STEP, DONE, RESET)
LENGTH = 8
