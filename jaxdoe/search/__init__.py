"""Host loops that steer the kernels to the few candidates that matter."""
