"""Delivers Ctrl-C at every point of a piece of code in turn."""

import _thread
import collections
import itertools
import sys


def call_with_ctrl_c(action, position):
    """Sends SIGINT before the bytecode at `position`. Returns False if `action` ended before that one."""
    # A KeyboardInterrupt in a finalizer is only reported.
    sys.unraisablehook = lambda report: report.exc_type is KeyboardInterrupt or sys.__unraisablehook__(report)
    steps = itertools.count()
    # Python checks for signals after each call, so a call would raise in the tracer. After a lookup it does
    # not check, so the traced code raises, at the next point where a real signal would.
    send = collections.defaultdict(_thread.interrupt_main)

    def trace(frame, event, argument):
        frame.f_trace_opcodes = True
        if event in ("call", "opcode") and next(steps) == position:
            sys.settrace(None)
            send["SIGINT"]
            return None
        return trace

    try:
        try:
            # Python 3.12 reports bytecodes only if some frame has asked for them beforehand.
            sys._getframe().f_trace_opcodes = True
            sys.settrace(trace)
            action()
        finally:
            sys.settrace(None)
    except KeyboardInterrupt:
        pass
    return bool(send)


def at_every_point(prepare, stride=1):
    """Interrupts an action at its first bytecode, then a new one at its second, and so on to the end.

    `prepare` is a generator function. It yields the action, and is resumed to check what that left behind.
    """
    for position in itertools.count(0, stride):
        steps = prepare()
        was_interrupted = call_with_ctrl_c(next(steps), position)
        next(steps, None)
        if not was_interrupted:
            assert position > 20, "the tracer saw too little"
            return
