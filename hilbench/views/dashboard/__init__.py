"""The live web page: a subscriber and a client, in a process of its own."""
