"""The functions of `bridge.rs`. Those that never wait keep the GIL, which makes their calls cheaper."""

from ctypes import CFUNCTYPE, PYFUNCTYPE, c_bool, c_char_p, c_size_t, c_void_p

from . import FUNCTIONS

Handler = CFUNCTYPE(None, c_char_p)
BUFFER = (c_void_p, c_size_t)

serve = CFUNCTYPE(None, Handler)(FUNCTIONS["serve"])
reply = PYFUNCTYPE(None, c_char_p)(FUNCTIONS["reply"])
fail = PYFUNCTYPE(None, c_char_p)(FUNCTIONS["fail"])
give_numbers = PYFUNCTYPE(None, c_char_p, *BUFFER, *BUFFER)(FUNCTIONS["give_numbers"])
give_strings = PYFUNCTYPE(None, *BUFFER, *BUFFER, *BUFFER)(FUNCTIONS["give_strings"])
await_cancellation = CFUNCTYPE(None)(FUNCTIONS["await_cancellation"])
is_cancelled = PYFUNCTYPE(c_bool)(FUNCTIONS["is_cancelled"])
