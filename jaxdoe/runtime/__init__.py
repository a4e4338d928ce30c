"""The machine: chunks, devices, compiling, memory, threads and progress."""
