"""A payload that gets a new id each time it is unpickled. Workers import this module."""

import os
import time
import uuid


class CopyTrackingPayload:
    def __init__(self):
        self.copy_id = uuid.uuid4()

    def __reduce__(self):
        return CopyTrackingPayload, ()


def get_copy_and_process_id(payload, job):
    time.sleep(0.01)
    return payload.copy_id, os.getpid()
