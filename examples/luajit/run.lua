-- Runs a model of one float32 input from LuaJIT, with nothing but the C header.
-- Usage: luajit run.lua HEADER LIBRARY MODEL NUMBER...
local ffi = require("ffi")

local header = assert(io.open(arg[1])):read("*a")
ffi.cdef((header:gsub("\n#[^\n]*", "")))
local C = ffi.load(arg[2])

local err = ffi.new("ferrule_error")
local function check(status)
  if status ~= C.FERRULE_OK then error(ffi.string(err.message), 2) end
end

local session, x, y = ffi.new("ferrule_session"), ffi.new("ferrule_blob"), ffi.new("ferrule_blob")
check(C.ferrule_session_open(arg[3], {0}, session, err))

local count = #arg - 3
local values = ffi.new("float[?]", count)
for i = 1, count do values[i - 1] = tonumber(arg[i + 3]) end
local shape = ffi.new("int64_t[2]", 1, count)
check(C.ferrule_blob_copy(C.FERRULE_FLOAT32, shape, 2, values, ffi.sizeof(values), x, err))

local request = ffi.new("ferrule_request", {inputs = x, input_count = 1})
request.struct_size = ffi.sizeof(request)
check(C.ferrule_session_run(session, request, y, 1, err))

local view = ffi.new("ferrule_view")
check(C.ferrule_blob_view(y, view, err))
for i = 0, tonumber(view.count) - 1 do print(ffi.cast("float *", view.data)[i]) end

C.ferrule_blob_release(x, nil)
C.ferrule_blob_release(y, nil)
C.ferrule_session_release(session, nil)
